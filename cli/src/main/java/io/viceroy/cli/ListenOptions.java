package io.viceroy.cli;

import io.viceroy.Viceroy;
import io.viceroy.internal.text.Address;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/** The options of every command that listens. */
final class ListenOptions {
    static final String DEFAULT_ADDRESS = "127.0.0.1:7400";
    static final String CHILD = "--end-with-stdin";

    @Option(
            names = "--listen",
            paramLabel = "HOST:PORT",
            description = "Where to listen (default: " + DEFAULT_ADDRESS + "). Port 0 picks a free port.")
    @Nullable
    Address listen;

    @Option(
            names = "--advertise",
            paramLabel = "HOST:PORT",
            description = "The address that peers dial, if it is not the --listen address.")
    @Nullable
    Address advertise;

    @Option(names = CHILD, hidden = true)
    boolean endWithStdin;

    boolean anyGiven() {
        return listen != null || advertise != null;
    }

    /** Returns the builder of a node that listens. */
    Viceroy.Builder builder(NodeOptions options) {
        addTo(options, "");
        options.settings.putIfAbsent("listen", DEFAULT_ADDRESS);
        return options.builder();
    }

    /** Adds the addresses that were given to the settings, with a prefix on their keys. */
    void addTo(NodeOptions options, String prefix) {
        // To a node, an empty address means not to listen.
        options.settings.remove(prefix + "listen", "");
        options.adopt("listen", prefix + "listen", listen);
        options.adopt("advertise", prefix + "advertise", advertise);
    }
}
