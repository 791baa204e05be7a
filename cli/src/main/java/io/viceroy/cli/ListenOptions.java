package io.viceroy.cli;

import io.viceroy.Viceroy;
import io.viceroy.internal.text.Address;
import java.util.HashMap;
import java.util.Map;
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

    Viceroy.Builder applyTo(Viceroy.Builder builder) {
        builder.set("listen", listen != null ? listen.toString() : DEFAULT_ADDRESS);
        return advertise != null ? builder.set("advertise", advertise.toString()) : builder;
    }
}
