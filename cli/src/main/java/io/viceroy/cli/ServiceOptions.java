package io.viceroy.cli;

import io.viceroy.internal.text.Address;
import java.io.IOException;
import java.time.Duration;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/** The options of every command that a scheduler may run until it is stopped. */
final class ServiceOptions {
    @Option(
            names = "--metrics",
            paramLabel = "HOST:PORT",
            description =
                    "Serve /metrics, /livez and /readyz at this address, with no token. Port 0 picks a free port.")
    @Nullable
    Address metrics;

    @Option(
            names = "--drain",
            paramLabel = "DURATION",
            description = "After SIGTERM, wait at most this long for work in flight (default: 5s).")
    Duration drain = Duration.ofSeconds(5);

    Service start() throws IOException {
        return new Service(metrics, drain);
    }
}
