package io.viceroy.internal.mesh.config;

import static io.viceroy.internal.runtime.failure.Failures.misuse;

import com.typesafe.config.Config;
import com.typesafe.config.ConfigException;
import com.typesafe.config.ConfigFactory;
import com.typesafe.config.ConfigRenderOptions;
import io.viceroy.internal.link.Tokens;
import io.viceroy.internal.mesh.detection.UnreachableMembers;
import io.viceroy.internal.net.Hosts;
import io.viceroy.internal.node.NodeConfig;
import io.viceroy.internal.runtime.failure.Failures;
import io.viceroy.internal.text.Address;
import io.viceroy.wire.Access;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.io.IOException;
import java.net.ServerSocket;
import java.net.URI;
import java.net.URISyntaxException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.regex.Pattern;

/**
 * A controller's or a worker's settings, checked.
 *
 * @param settings the application's settings, with the overrides
 * @param advertise has port 0 if the bound port is to be advertised
 */
public record MeshConfig(
        Config settings,
        ClassLoader loader,
        Tokens tokens,
        Address listen,
        Address advertise,
        Duration detectionTime,
        Duration startTimeout) {
    private static final Duration LONGEST = Duration.ofDays(20);
    private static final Pattern OWN_DESCRIPTOR = Pattern.compile("/dev/stdin|(/dev|/proc/self)/fd/.*");

    /** @param overrides by their keys under {@code viceroy} */
    public static MeshConfig of(Map<String, Object> overrides, ClassLoader loader) {
        Map<String, Object> plain = new HashMap<>(overrides);
        plain.replaceAll((_, value) -> value instanceof Duration duration ? duration.toNanos() + "ns" : value);
        try {
            return of(ConfigFactory.parseMap(plain, "viceroy"), loader);
        } catch (ConfigException e) {
            throw misuse("a setting is wrong: " + e.getMessage());
        }
    }

    public static MeshConfig of(Config overrides, ClassLoader loader) {
        Config settings = overrides.atPath("viceroy").withFallback(ConfigFactory.load(loader));
        Config section = settings.getConfig("viceroy");
        Tokens tokens = NodeConfig.of(section, null).links().tokens();
        if (isReadableOnlyHere(section.getString("token-file"))) {
            settings = asSettings(tokens).atPath("viceroy").withFallback(settings);
        }
        section.getStringList("mesh.jvm-options");
        Address listen = NodeConfig.address(section.getString("mesh.listen"));
        checkStores(section);
        // Otherwise the node listens on the same host, and warns.
        if (!section.getString("listen").isEmpty()) {
            Hosts.warnIfLoopback(listen);
        }
        String advertise = section.getString("mesh.advertise");
        return new MeshConfig(
                settings,
                loader,
                tokens,
                listen,
                dialable(
                        advertise.isEmpty()
                                ? new Address(Hosts.toAdvertise(listen), 0)
                                : NodeConfig.address(advertise)),
                checked(
                        "viceroy.mesh.detection-time",
                        section.getDuration("mesh.detection-time"),
                        Duration.ofSeconds(1)),
                checked(
                        "viceroy.mesh.start-timeout",
                        section.getDuration("mesh.start-timeout"),
                        Duration.ofSeconds(1)));
    }

    public static Duration checked(String what, Duration value, Duration least) {
        if (value.compareTo(least) < 0 || value.compareTo(LONGEST) > 0) {
            throw misuse("%s must lie between %s and %d days".formatted(what, Failures.words(least), LONGEST.toDays()));
        }
        return value;
    }

    /** Pekko puts addresses in URIs, where a name such as {@code worker_1} is no host. */
    public static Address dialable(Address address) {
        try {
            var _ = new URI("pekko://" + address).parseServerAuthority();
            return address;
        } catch (URISyntaxException _) {
            throw misuse("a mesh cannot use " + address
                    + ": give an IP address, or a name of letters, digits, dots and hyphens");
        }
    }

    private static void checkStores(Config section) {
        // The JVM's own trust would vouch for anyone with a certificate from a public authority.
        if (section.getBoolean("tls.enabled")
                && (section.getString("tls.key-store").isEmpty()
                        || section.getString("tls.trust-store").isEmpty())) {
            throw misuse(
                    "a mesh with a site's certificates needs both viceroy.tls.key-store and viceroy.tls.trust-store");
        }
    }

    /** The node reads the token file again, and so does each forked worker. A pipe would be empty by then. */
    private static boolean isReadableOnlyHere(String file) {
        return !file.isEmpty()
                && (!Files.isRegularFile(Path.of(file))
                        || OWN_DESCRIPTOR.matcher(file).matches());
    }

    private static Config asSettings(Tokens tokens) {
        return ConfigFactory.parseMap(Map.of(
                "tokens", tokens.secrets(Access.READ_WRITE),
                "read-only-tokens", tokens.secrets(Access.READ),
                "token-file", ""));
    }

    /** Fails if a file that the node needs has gone bad, before an actor system is started for that node. */
    public void checkFiles() {
        var _ = NodeConfig.of(settings.getConfig("viceroy"), null);
    }

    /** Fails in one line if the port is taken, where Pekko would print several stack traces. */
    public void checkPort() {
        try {
            new ServerSocket(listen.port(), 1, Hosts.toBind(listen)).close();
        } catch (IOException e) {
            throw new ViceroyException(Kind.REFUSED, "cannot listen on " + listen + ": " + Failures.words(e), e);
        }
    }

    /** Returns these settings, with the port that was picked where they ask for any. */
    public MeshConfig boundTo(int port) {
        return listen.port() != 0 || advertise.port() != 0
                ? this
                : new MeshConfig(
                        settings,
                        loader,
                        tokens,
                        new Address(listen.host(), port),
                        advertise,
                        detectionTime,
                        startTimeout);
    }

    public MeshConfig withLoader(ClassLoader other) {
        return new MeshConfig(settings, other, tokens, listen, advertise, detectionTime, startTimeout);
    }

    /** How often a process looks at which members are unreachable. */
    public Duration tick() {
        return detectionTime.dividedBy(UnreachableMembers.TICKS_TO_DETECT);
    }

    public List<String> jvmOptions() {
        return settings.getStringList("viceroy.mesh.jvm-options");
    }

    /**
     * Returns a forked worker's overrides, on one line: the controller's settings, with ports of its own.
     *
     * @param environment the variables that the worker gets beyond the controller's
     */
    public String forChild(Map<String, String> environment) {
        Config section = settings.getConfig("viceroy");
        // With another home, the worker would look for the user's secret in the wrong place.
        Optional<Path> secret = tokens.userSecretFile();
        if (environment.containsKey("HOME") && secret.isPresent() && !tokens.areOptional()) {
            section = ConfigFactory.parseMap(
                            Map.of("token-file", secret.get().toAbsolutePath().toString()))
                    .withFallback(section);
        }
        Map<String, String> addresses = new HashMap<>();
        for (String key : List.of("listen", "advertise", "mesh.listen", "mesh.advertise")) {
            if (!section.getString(key).isEmpty()) {
                addresses.put(key, anyPort(Address.parse(section.getString(key))));
            }
        }
        return ConfigFactory.parseMap(addresses).withFallback(section).root().render(ConfigRenderOptions.concise());
    }

    /** @param isController whether this process watches all members, where a worker watches a few neighbours */
    public Config forPekko(boolean isController) {
        Map<String, Object> derived = new HashMap<>();
        if (isController) {
            derived.put("pekko.cluster.failure-detector.monitored-by-nr-of-members", Integer.MAX_VALUE);
        }
        if (settings.getString("viceroy.listen").isEmpty()) {
            derived.put("viceroy.listen", anyPort(listen));
            if (settings.getString("viceroy.advertise").isEmpty()) {
                derived.put("viceroy.advertise", anyPort(advertise));
            }
        }
        String artery = "pekko.remote.artery.";
        derived.put(artery + "bind.hostname", listen.host());
        derived.put(artery + "bind.port", listen.port());
        derived.put(
                artery + "canonical.hostname",
                advertise.host().contains(":") ? "[" + advertise.host() + "]" : advertise.host());
        derived.put(artery + "canonical.port", advertise.port() != 0 ? advertise.port() : listen.port());
        // Gossip goes to a random member, and the first word to one costs four TLS handshakes. So the controller, which
        // talks to all of them anyway, does most of it. At its pace, workers would soon connect every pair of them.
        derived.put("pekko.cluster.gossip-interval", ticks(isController ? 1 : UnreachableMembers.TICKS_TO_DETECT));
        derived.put("pekko.cluster.unreachable-nodes-reaper-interval", ticks(1));
        derived.put(
                "pekko.cluster.failure-detector.heartbeat-interval",
                ticks(UnreachableMembers.TICKS_BETWEEN_HEARTBEATS));
        derived.put(
                "pekko.cluster.failure-detector.acceptable-heartbeat-pause", ticks(UnreachableMembers.TICKS_OF_PAUSE));
        // The application's own Pekko settings are for its own system. The resolved reference would hold its -Dpekko
        // ones.
        return ConfigFactory.parseMap(derived)
                .withFallback(ConfigFactory.parseResources(loader, "io/viceroy/internal/mesh/config/mesh-system.conf"))
                .withFallback(settings.withoutPath("pekko"))
                .withFallback(ConfigFactory.defaultReferenceUnresolved(loader))
                .resolve();
    }

    private String ticks(int count) {
        return tick().multipliedBy(count).toMillis() + "ms";
    }

    private static String anyPort(Address address) {
        return new Address(address.host(), 0).toString();
    }

    /** Leaves out the settings, which hold secrets. */
    @Override
    public String toString() {
        return "a mesh on " + listen;
    }
}
