package io.viceroy.cli;

import static java.util.Objects.requireNonNull;

import com.fasterxml.jackson.annotation.JsonProperty;
import io.viceroy.Viceroy;
import io.viceroy.internal.runtime.metrics.Counter;
import io.viceroy.internal.snapshot.ShardHook;
import io.viceroy.internal.text.Address;
import io.viceroy.shard.Follower;
import io.viceroy.shard.FollowerMetrics;
import io.viceroy.shard.LocalVersion;
import io.viceroy.wire.ViceroyException;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Locale;
import java.util.concurrent.Callable;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.ExitCode;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.ParameterException;
import picocli.CommandLine.Parameters;
import picocli.CommandLine.Spec;

@Command(
        name = "follow",
        description = "Keeps the newest version of a set until it is stopped, and relays it if it listens.",
        footer = "%nExample: viceroy follow 127.0.0.1:7400 policy -o policy.safetensors")
final class FollowCommand implements Callable<Integer> {
    private static final Duration LONG_WAIT = Duration.ofDays(1);

    record Line(
            long version,
            double seconds,
            @JsonProperty("bytes_received") long bytesReceived,
            @JsonProperty("bytes_saved") long bytesSaved) {}

    @Parameters(
            index = "0",
            paramLabel = "HOST:PORT",
            description = "The address of the set's owner, of its directory or of a relay. It need not be up yet.")
    @SuppressWarnings("NullAway.Init") // picocli sets it.
    Address owner;

    @Parameters(index = "1", paramLabel = "NAME", description = "The set's name.")
    String name = "";

    @Option(
            names = {"-o", "--output"},
            paramLabel = "FILE",
            description = "A .safetensors or .npy file, which each version replaces whole.")
    @Nullable
    Path file;

    @Option(
            names = "--json",
            description = "Print each line as JSON, with version, seconds, bytes_received and bytes_saved.")
    boolean json;

    @Option(
            names = "--listen",
            paramLabel = "HOST:PORT",
            description = "Relay each version to other readers from this address. Port 0 picks a free port.")
    @Nullable
    Address listen;

    @Option(
            names = "--advertise",
            paramLabel = "HOST:PORT",
            description = "The address that peers dial, if it is not the --listen address.")
    @Nullable
    Address advertise;

    @Mixin
    ServiceOptions scheduling = new ServiceOptions();

    @Mixin
    NodeOptions options = new NodeOptions();

    @Spec
    @SuppressWarnings("NullAway.Init") // picocli sets it.
    CommandSpec spec;

    private record Started(Viceroy node, Follower follower) {}

    private volatile @Nullable Started started;
    private volatile @Nullable LocalVersion printed;
    private volatile boolean isStopping;

    @Override
    public Integer call() throws IOException {
        options.adopt("listen", "listen", listen);
        options.adopt("advertise", "advertise", advertise);
        if (advertise != null && !options.settings.containsKey("listen")) {
            throw new ParameterException(spec.commandLine(), "--advertise needs --listen");
        }
        // A follower tries a failed transfer again, so nothing else would tell of it.
        System.getProperties().putIfAbsent("org.slf4j.simpleLogger.log.io.viceroy.transfers", "info");
        FollowedFile output = file == null ? null : new FollowedFile(file);
        try (Service service = scheduling.start();
                ExitHook _ = new ExitHook(() -> stop(service, output))) {
            service.skipDrainAtCtrlC();
            if (output != null) {
                output.checkWritable();
            }
            try (Viceroy node = options.builder().start();
                    Follower follower =
                            Follower.of(node, name, owner.toString()).start()) {
                started = new Started(node, follower);
                service.measure(node);
                service.registry().ifPresent(registry -> new FollowerMetrics(follower).bindTo(registry));
                follow(follower, service, output);
            }
        } catch (IOException | ViceroyException e) {
            if (!isStopping) {
                throw e;
            }
        }
        return ExitCode.OK;
    }

    private void follow(Follower follower, Service service, @Nullable FollowedFile output) throws IOException {
        while (!isStopping) {
            try (LocalVersion version = next(follower, printed)) {
                if (output != null) {
                    output.replaceWith(version);
                }
                service.setReady(true);
                print(new Line(
                        version.number(),
                        version.transferTime().toNanos() / 1e9,
                        version.bytesReceived(),
                        Math.max(0, version.sharding().byteSize() - version.bytesReceived())));
                printed = version;
            }
        }
    }

    private static LocalVersion next(Follower follower, @Nullable LocalVersion last) {
        while (true) {
            try {
                return last == null ? follower.latest(LONG_WAIT) : follower.after(last, LONG_WAIT);
            } catch (ViceroyException e) {
                if (e.kind() != ViceroyException.Kind.TIMEOUT) {
                    throw e;
                }
            }
        }
    }

    private void print(Line line) throws IOException {
        if (json) {
            Output.json(line);
        } else {
            System.out.println(String.format(
                            Locale.ROOT,
                            "version %d: %s in %.3f s",
                            line.version,
                            new Size(line.bytesReceived),
                            line.seconds)
                    + (line.bytesSaved > 0 ? ", " + new Size(line.bytesSaved) + " saved by deltas" : ""));
        }
        Output.checkWritten();
    }

    /** Returns whether a sync reads from the relay, or a version is still arriving or being written. */
    private boolean isBusy() {
        Started running = requireNonNull(started);
        LocalVersion last = printed;
        if (last == null
                || Service.has(running.node, Counter.OPEN_SNAPSHOTS)
                || ShardHook.IS_RECEIVING.of(running.follower)) {
            return true;
        }
        try (LocalVersion _ = running.follower.after(last, Duration.ZERO)) {
            return true;
        } catch (ViceroyException _) {
            return false;
        }
    }

    private void stop(Service service, @Nullable FollowedFile output) throws IOException {
        service.drain(this::isBusy);
        isStopping = true;
        if (output != null) {
            output.close();
        }
        Started running = started;
        ServingProcess.stop(running == null ? () -> {} : running.node::close);
    }
}
