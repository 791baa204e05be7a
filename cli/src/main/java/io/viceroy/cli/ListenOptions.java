package io.viceroy.cli;

import io.viceroy.Viceroy;
import io.viceroy.internal.text.Address;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.ParameterException;
import picocli.CommandLine.Spec;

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

    @Spec(Spec.Target.MIXEE)
    @SuppressWarnings("NullAway.Init") // picocli sets it.
    CommandSpec spec;

    boolean anyGiven() {
        return listen != null || advertise != null;
    }

    /** Returns the builder of a node that listens. */
    Viceroy.Builder builder(NodeOptions options) {
        Viceroy.Builder builder = Viceroy.builder().set("listen", DEFAULT_ADDRESS);
        addTo(options.overrides(), "").forEach(builder::set);
        return builder;
    }

    /** Adds the addresses that were given to the settings, with a prefix on their keys. */
    Map<String, Object> addTo(Map<String, Object> settings, String prefix) {
        // To a node, an empty address means not to listen.
        settings.remove(prefix + "listen", "");
        add(settings, prefix, "listen", listen);
        add(settings, prefix, "advertise", advertise);
        return settings;
    }

    private void add(Map<String, Object> settings, String prefix, String name, @Nullable Address address) {
        if (address != null && settings.put(prefix + name, address.toString()) != null) {
            throw new ParameterException(spec.commandLine(), "give either --" + name + " or --set " + prefix + name);
        }
    }
}
