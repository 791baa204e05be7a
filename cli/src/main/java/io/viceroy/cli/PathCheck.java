package io.viceroy.cli;

import com.fasterxml.jackson.annotation.JsonIgnore;
import com.fasterxml.jackson.annotation.JsonInclude;
import com.fasterxml.jackson.annotation.JsonProperty;
import com.fasterxml.jackson.annotation.JsonUnwrapped;
import io.viceroy.Viceroy;
import io.viceroy.internal.node.Checkup.Verdict;
import io.viceroy.internal.runtime.Settings;
import io.viceroy.internal.session.Sample;
import io.viceroy.internal.session.Visit;
import io.viceroy.tensor.Tensor;
import io.viceroy.wire.RemoteTensor;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.time.Duration;
import java.util.List;
import java.util.Locale;
import java.util.function.Consumer;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** Reads a live node's sample over every transport, and over every pair of a local NIC and one of that node's. */
final class PathCheck {
    private static final long SHORTEST_NANOS = Duration.ofMillis(300).toNanos();
    private static final long LONGEST_NANOS = Duration.ofSeconds(10).toNanos();

    /** The JVM encrypts at a fraction of its speed until it has compiled the cipher, after some hundreds of MiB. */
    private static final int READS_TO_WARM_TLS = 32;

    /** How a node's error begins, which says nothing where there was one path to try. */
    private static final Pattern OF_THE_SEARCH = Pattern.compile("^no transport reaches it; not [^:]*: ");

    /** @param device null, like the peer's, where the transport has no NICs */
    @JsonInclude(JsonInclude.Include.NON_NULL)
    record Path(
            String transport,
            @Nullable String device,
            @JsonProperty("peer_device") @Nullable String peerDevice) {
        @Override
        public String toString() {
            return device == null ? transport : "%s from %s to %s".formatted(transport, device, peerDevice);
        }
    }

    /** How far a path has come. */
    enum Outcome {
        NO_CONNECTION,
        LARGE_READ_FAILS,
        WRONG_BYTES,
        WORKS
    }

    /** @param problem false for a failure that a healthy cluster has too */
    @JsonInclude(JsonInclude.Include.NON_NULL)
    record Result(
            @JsonUnwrapped Path path,
            @JsonIgnore Outcome outcome,
            boolean ok,
            boolean problem,
            @JsonProperty("gb_per_s") @Nullable Double gbPerSecond,
            @JsonProperty("latency_us") @Nullable Double latencyMicros,
            String detail) {
        static Result problem(Path path, String why) {
            return problem(path, Outcome.NO_CONNECTION, why);
        }

        static Result problem(Path path, Outcome outcome, String why) {
            return new Result(path, outcome, false, true, null, null, why);
        }

        /** Takes a path that does not connect for no problem. */
        Result excused(String excuse) {
            return outcome == Outcome.NO_CONNECTION
                    ? new Result(path, outcome, false, false, null, null, excuse + " (" + detail + ")")
                    : this;
        }
    }

    private final NodeOptions options;
    private final Settings settings;
    private final Visit peer;
    private final RemoteTensor sample;
    private final Consumer<Result> results;

    PathCheck(NodeOptions options, Settings settings, Visit peer, Consumer<Result> results) {
        this.options = options;
        this.settings = settings;
        this.peer = peer;
        this.sample = peer.sample();
        this.results = results;
    }

    /** Tries a transport, unless neither side would use it. */
    void run(Verdict here) {
        String name = here.name();
        Path whole = new Path(name, null, null);
        if (!peer.transports().contains(name)) {
            if (here.used()) {
                results.accept(Result.problem(
                        whole,
                        "the peer offers only %s: start it with --transport %s, or ask 'viceroy doctor' on its host why not"
                                .formatted(String.join(", ", peer.transports()), name)));
            }
        } else if (!here.usable()) {
            results.accept(Result.problem(whole, "the peer offers it, but this host cannot use it, as said above"));
        } else if (here.devices().isEmpty() || peer.cards(name).isEmpty()) {
            Result result = tryOut(whole, here);
            results.accept(name.equals("shm") ? result.excused("not for this peer") : result);
        } else {
            here.devices().forEach(device -> tryPairs(here, device));
        }
    }

    private void tryPairs(Verdict here, String device) {
        List<String> named = settings.peerDevices();
        List<Result> row = (named.isEmpty() ? peer.cards(here.name()) : named)
                .stream()
                        .map(other -> tryOut(new Path(here.name(), device, other), here))
                        .toList();
        boolean hasPair = row.stream().anyMatch(Result::ok);
        row.forEach(result ->
                results.accept(hasPair ? result.excused("no path, as is right between separate rails") : result));
    }

    private Result tryOut(Path path, Verdict here) {
        Viceroy.Builder builder = options.builder();
        // Otherwise the setting may name a variant, such as a provider of libfabric.
        if (settings.transport().equals(Settings.AUTO)) {
            builder.transport(path.transport);
        }
        if (path.device != null && path.peerDevice != null) {
            builder.set("devices", List.of(path.device)).set("peer-devices", List.of(path.peerDevice));
        }
        try (Viceroy node = builder.start()) {
            return measure(node, path, here.used() ? "" : "; used only with --transport " + path.transport);
        } catch (ViceroyException e) {
            return Result.problem(path, OF_THE_SEARCH.matcher(e.reason()).replaceFirst(""));
        }
    }

    private Result measure(Viceroy node, Path path, String remark) {
        RemoteTensor word = sample.bytes(0, Long.BYTES);
        Tensor oneWord = node.read(word);
        Tensor all = node.allocate(sample.byteSize());
        try {
            node.read(sample, all);
        } catch (ViceroyException e) {
            if (e.kind() != Kind.PEER_LOST && e.kind() != Kind.TIMEOUT) {
                throw e;
            }
            return Result.problem(
                    path,
                    Outcome.LARGE_READ_FAILS,
                    "8 bytes arrive, but a large read fails (%s): check that each switch on the way takes the NICs' MTU"
                            .formatted(e.reason()));
        }
        if (!Sample.isIn(all.segment())) {
            return Result.problem(
                    path, Outcome.WRONG_BYTES, "wrong bytes arrived: do not use this path, and report this output");
        }
        boolean isEncrypted = path.transport.equals("tcp") && peer.encryptsData();
        double gbPerSecond = (double) sample.byteSize()
                / leastNanos(isEncrypted ? READS_TO_WARM_TLS : 1, () -> node.read(sample, all));
        double micros = leastNanos(1, () -> node.read(word, oneWord)) / 1e3;
        String words = String.format(
                Locale.ROOT,
                "%.3g GB/s, and %.1f us for 8 bytes%s%s",
                gbPerSecond,
                micros,
                isEncrypted ? ", under TLS" : "",
                remark);
        return new Result(path, Outcome.WORKS, true, false, gbPerSecond, micros, words);
    }

    /** The quickest run says most about the path, as the JVM is still cold. */
    private static long leastNanos(int wantedRuns, Runnable read) {
        long least = Long.MAX_VALUE;
        long spent = 0;
        for (int runs = 0; spent < (runs < wantedRuns ? LONGEST_NANOS : SHORTEST_NANOS); runs++) {
            long start = System.nanoTime();
            read.run();
            long took = System.nanoTime() - start;
            least = Math.min(least, took);
            spent += took;
        }
        return least;
    }
}
