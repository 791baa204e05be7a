package io.viceroy.cli;

import io.viceroy.Viceroy;
import io.viceroy.internal.node.NodeConfig;
import io.viceroy.internal.text.Address;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.ParameterException;
import picocli.CommandLine.Spec;

/** The options of every command that connects or listens. */
final class NodeOptions {
    @Option(
            names = "--transport",
            paramLabel = "NAME",
            description = "Use only this transport, such as shm, verbs, fabric or tcp.")
    @Nullable
    String transport;

    @Option(
            names = "--timeout",
            paramLabel = "DURATION",
            description = "Fail after this long without progress, such as 5s.")
    @Nullable
    Duration timeout;

    @Option(
            names = "--token-file",
            paramLabel = "FILE",
            description =
                    "A file of secret tokens, one a line, in place of ~/.viceroy/token. A client and its owner must share one.")
    @Nullable
    Path tokenFile;

    @Option(
            names = "--insecure",
            description =
                    "Unless a token is given, admit anyone who reaches the port, and trust an owner that proves none.")
    boolean insecure;

    @Option(names = "--set", paramLabel = "KEY=VALUE", description = "Change any setting, such as limits.peers=64.")
    Map<String, String> settings = new LinkedHashMap<>();

    @Spec(Spec.Target.MIXEE)
    @SuppressWarnings("NullAway.Init") // picocli sets it.
    CommandSpec spec;

    /** Takes an option's address, if it has one, as a setting. The command line may give only one of the two. */
    void adopt(String option, String key, @Nullable Address address) {
        if (address != null && settings.put(key, address.toString()) != null) {
            throw new ParameterException(spec.commandLine(), "give either --" + option + " or --set " + key);
        }
    }

    /** Uses a transport unless the command line names one. */
    void preferTransport(String name) {
        settings.putIfAbsent("transport", name);
    }

    /** Returns the timeout that a node gets from these options and the configuration. */
    Duration timeoutInForce() {
        return NodeConfig.section(overrides()).getDuration("timeout");
    }

    Viceroy.Builder builder() {
        Viceroy.Builder builder = Viceroy.builder();
        overrides().forEach(builder::set);
        return builder;
    }

    /** Returns these options as settings, by their keys under {@code viceroy}. */
    Map<String, Object> overrides() {
        Map<String, Object> overrides = new LinkedHashMap<>();
        settings.forEach((key, value) -> overrides.put(key, listOrText(value)));
        if (transport != null) {
            overrides.put("transport", transport);
        }
        if (timeout != null) {
            overrides.put("timeout", timeout.toNanos() + "ns");
        }
        if (tokenFile != null) {
            overrides.put("token-file", tokenFile.toString());
        }
        if (insecure) {
            overrides.put("insecure", true);
        }
        return overrides;
    }

    private static Object listOrText(String value) {
        if (!value.startsWith("[") || !value.endsWith("]")) {
            return value;
        }
        return Arrays.stream(value.substring(1, value.length() - 1).split(","))
                .map(String::strip)
                .filter(item -> !item.isEmpty())
                .toList();
    }

    /** Returns these options for another process. */
    List<String> arguments() {
        List<String> arguments = new ArrayList<>();
        settings.forEach((key, value) -> arguments.add("--set=" + key + "=" + value));
        if (transport != null) {
            arguments.add("--transport=" + transport);
        }
        if (timeout != null) {
            arguments.add("--timeout=" + timeout.toMillis() + "ms");
        }
        if (tokenFile != null) {
            arguments.add("--token-file=" + tokenFile);
        }
        if (insecure) {
            arguments.add("--insecure");
        }
        return arguments;
    }
}
