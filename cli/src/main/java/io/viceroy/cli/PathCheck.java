package io.viceroy.cli;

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
    static final String WRONG_BYTES = "wrong bytes arrived: do not use this path, and report this output";

    private static final Duration TIME_FOR_A_FIGURE = Duration.ofMillis(300);

    /** How a node's error begins, which says nothing where there was one way to try. */
    private static final Pattern OF_THE_SEARCH = Pattern.compile("^no transport reaches it; not [^:]*: ");

    /** @param device null, like the peer's, where the transport has no NICs */
    @JsonInclude(JsonInclude.Include.NON_NULL)
    record Way(
            String transport,
            @Nullable String device,
            @JsonProperty("peer_device") @Nullable String peerDevice) {
        @Override
        public String toString() {
            return device == null ? transport : "%s from %s to %s".formatted(transport, device, peerDevice);
        }
    }

    @JsonInclude(JsonInclude.Include.NON_NULL)
    record Result(
            @JsonUnwrapped Way way,
            boolean ok,
            @JsonProperty("gb_per_s") @Nullable Double gbPerSecond,
            @JsonProperty("latency_us") @Nullable Double latencyMicros,
            String detail) {
        static Result works(Way way, double gbPerSecond, double latencyMicros) {
            String words = String.format(Locale.ROOT, "%.3g GB/s, and %.1f us for 8 bytes", gbPerSecond, latencyMicros);
            return new Result(way, true, gbPerSecond, latencyMicros, words);
        }

        static Result fails(Way way, String why) {
            return new Result(way, false, null, null, why);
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
        Way whole = new Way(name, null, null);
        if (!peer.transports().contains(name)) {
            if (here.used()) {
                results.accept(
                        Result.fails(whole, "the peer does not offer it: 'viceroy doctor' on its host says why"));
            }
        } else if (!here.usable()) {
            results.accept(Result.fails(whole, "the peer offers it, but " + here.reason()));
        } else {
            List<Way> pairs = pairsOf(here);
            (pairs.isEmpty() ? List.of(whole) : pairs).forEach(way -> results.accept(tryOut(way)));
        }
    }

    private List<Way> pairsOf(Verdict here) {
        List<String> allowed = settings.peerDevices();
        List<String> theirs = peer.cards(here.name()).stream()
                .filter(card -> allowed.isEmpty() || allowed.contains(card))
                .toList();
        return here.devices().stream()
                .flatMap(own -> theirs.stream().map(other -> new Way(here.name(), own, other)))
                .toList();
    }

    private Result tryOut(Way way) {
        Viceroy.Builder builder = options.builder();
        // The setting may name a variant, such as a provider of libfabric.
        if (settings.transport().equals(Settings.AUTO)) {
            builder.transport(way.transport);
        }
        if (way.device != null && way.peerDevice != null) {
            builder.set("devices", List.of(way.device)).set("peer-devices", List.of(way.peerDevice));
        }
        try (Viceroy node = builder.start()) {
            return measure(node, way);
        } catch (ViceroyException e) {
            return Result.fails(way, OF_THE_SEARCH.matcher(e.reason()).replaceFirst(""));
        }
    }

    private Result measure(Viceroy node, Way way) {
        RemoteTensor word = sample.bytes(0, Long.BYTES);
        Tensor oneWord = node.read(word);
        Tensor all = node.allocate(sample.byteSize());
        try {
            node.read(sample, all);
        } catch (ViceroyException e) {
            if (e.kind() != Kind.PEER_LOST && e.kind() != Kind.TIMEOUT) {
                throw e;
            }
            return Result.fails(
                    way,
                    "8 bytes arrive, but a large read fails (%s): check that each switch on the way takes the NICs' MTU"
                            .formatted(e.reason()));
        }
        if (!Sample.isIn(all.segment())) {
            return Result.fails(way, WRONG_BYTES);
        }
        return Result.works(
                way,
                (double) sample.byteSize() / leastNanos(() -> node.read(sample, all)),
                leastNanos(() -> node.read(word, oneWord)) / 1e3);
    }

    /** The quickest run says most about the path, as the JVM is still cold. */
    private static long leastNanos(Runnable read) {
        long least = Long.MAX_VALUE;
        long end = System.nanoTime() + TIME_FOR_A_FIGURE.toNanos();
        for (long start = System.nanoTime(); least == Long.MAX_VALUE || start - end < 0; start = System.nanoTime()) {
            read.run();
            least = Math.min(least, System.nanoTime() - start);
        }
        return least;
    }
}
