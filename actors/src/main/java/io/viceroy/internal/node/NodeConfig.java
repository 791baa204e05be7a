package io.viceroy.internal.node;

import static io.viceroy.internal.runtime.failure.Failures.misuse;

import com.typesafe.config.Config;
import com.typesafe.config.ConfigException;
import com.typesafe.config.ConfigFactory;
import io.viceroy.internal.delta.Deltas;
import io.viceroy.internal.link.Encryption;
import io.viceroy.internal.link.Links;
import io.viceroy.internal.link.Tls;
import io.viceroy.internal.link.Tokens;
import io.viceroy.internal.memory.accelerator.DevicePolicy;
import io.viceroy.internal.memory.accelerator.PeerToPeer;
import io.viceroy.internal.protocol.Message;
import io.viceroy.internal.runtime.Settings;
import io.viceroy.internal.runtime.failure.Failures;
import io.viceroy.internal.text.Address;
import io.viceroy.internal.text.Spelling;
import io.viceroy.internal.topology.Rails;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.regex.Pattern;
import javax.net.ssl.SSLContext;
import org.jspecify.annotations.Nullable;

/** A node's settings, read from the {@code viceroy} section of a configuration and checked. */
public record NodeConfig(
        Settings settings,
        DevicePolicy accelerators,
        Deltas.Policy deltas,
        Links.Policy links,
        Duration slowTransfer,
        @Nullable Address listen,
        @Nullable Address advertise,
        @Nullable Address directory) {
    private static final Duration LONGEST = Duration.ofDays(20);
    private static final Pattern COMMA = Pattern.compile("\\s*,\\s*");
    private static final int MAX_AUTOMATIC_THREADS = 4;

    /** What lies within a dispatcher is for Pekko to judge. */
    private static final Pattern OF_PEKKO = Pattern.compile("dispatchers\\.(actors|blocking|members)\\.");

    /** Returns the {@code viceroy} section: some overrides, then system properties, the application's file and the defaults. */
    public static Config section(Map<String, Object> overrides) {
        ClassLoader own = NodeConfig.class.getClassLoader();
        // In a container the application's loader is a child of the library's. On a shared pool's thread it is neither.
        ClassLoader caller = Objects.requireNonNullElse(Thread.currentThread().getContextClassLoader(), own);
        Config application =
                ConfigFactory.defaultApplication(caller).withFallback(ConfigFactory.defaultApplication(own));
        return ConfigFactory.parseMap(overrides, "viceroy")
                .withFallback(ConfigFactory.load(own, application).getConfig("viceroy"));
    }

    /** @param tls a context that stands in for the {@code tls} settings */
    public static NodeConfig of(Config section, @Nullable SSLContext tls) {
        try {
            refuseUnknownKeys(section);
            Links.Policy links = new Links.Policy(
                    new Tokens(
                            section.getStringList("tokens"),
                            section.getStringList("read-only-tokens"),
                            path(section, "token-file"),
                            section.getBoolean("insecure")),
                    Encryption.of(section.getString("encryption")),
                    tls != null ? new Tls(tls) : tls(section),
                    duration(section, "silence", Duration.ofMillis(Message.LEAST_SILENCE_MILLIS)));
            return new NodeConfig(
                    settings(section),
                    new DevicePolicy(
                            PeerToPeer.of(section.getString("accelerators.peer-to-peer")),
                            section.getBoolean("accelerators.gdrcopy")),
                    Deltas.Policy.of(section.getString("deltas")),
                    links,
                    duration(section, "slow-transfer", Duration.ZERO),
                    address(section, "listen"),
                    address(section, "advertise"),
                    address(section, "directory"));
        } catch (ConfigException | IllegalArgumentException e) {
            throw misuse("a setting is wrong: " + e.getMessage());
        }
    }

    private static void refuseUnknownKeys(Config section) {
        Config known = ConfigFactory.parseResources(NodeConfig.class.getClassLoader(), "reference.conf")
                .getConfig("viceroy");
        for (Map.Entry<String, ?> entry : section.entrySet()) {
            if (!OF_PEKKO.matcher(entry.getKey()).lookingAt() && !known.hasPath(entry.getKey())) {
                List<String> keys = known.entrySet().stream()
                        .map(Map.Entry::getKey)
                        .sorted()
                        .toList();
                String key = entry.getKey();
                String meant = keys.stream()
                        .filter(each -> each.endsWith("." + key) || key.equals("viceroy." + each))
                        .findFirst()
                        .orElse(key);
                throw misuse("there is no setting viceroy." + key + Spelling.suggestion(meant, keys));
            }
        }
    }

    private static Settings settings(Config section) {
        int threads = (int) number(section, "progress-threads", 0, 256);
        return new Settings(
                section.getString("transport"),
                names(section, "devices"),
                names(section, "peer-devices"),
                duration(section, "timeout", Duration.ofMillis(1)),
                duration(section, "drain-time", Duration.ZERO),
                duration(section, "release-grace", Duration.ZERO),
                duration(section, "spin-time", Duration.ZERO),
                threads > 0 ? threads : automaticThreads(),
                (int) number(section, "tcp.streams", 0, Rails.MAX_STREAMS),
                VerbsConfig.of(section),
                new Settings.Limits(
                        (int) number(section, "limits.pending-transfers", 1, Integer.MAX_VALUE),
                        number(section, "limits.pieces-per-transfer", 1, Long.MAX_VALUE),
                        (int) number(section, "limits.peers", 1, Integer.MAX_VALUE),
                        section.getBytes("limits.registered-bytes"),
                        section.getBytes("registration-cache")));
    }

    /** Takes names with commas between them too, as NCCL's variables have them. */
    private static List<String> names(Config section, String key) {
        return section.getAnyRef(key) instanceof String text
                ? COMMA.splitAsStream(text.strip())
                        .filter(name -> !name.isEmpty())
                        .toList()
                : section.getStringList(key);
    }

    /** Half the processors, but two where there are two: one core copies at half the speed of the memory. */
    private static int automaticThreads() {
        int processors = Runtime.getRuntime().availableProcessors();
        return Math.clamp(processors / 2, Math.min(2, processors), MAX_AUTOMATIC_THREADS);
    }

    private static Tls tls(Config section) {
        Tls.Store keys = store(section, "tls.key-store");
        Tls.Store trusted = store(section, "tls.trust-store");
        if (!section.getBoolean("tls.enabled")) {
            if (keys != null || trusted != null) {
                throw misuse("a TLS store is set, but viceroy.tls.enabled is off");
            }
            return new Tls(null);
        }
        if (keys == null && !section.getString("listen").isEmpty()) {
            throw misuse("listening with TLS needs viceroy.tls.key-store");
        }
        return Tls.of(keys, trusted);
    }

    private static Tls.@Nullable Store store(Config section, String key) {
        Path file = path(section, key);
        return file == null ? null : new Tls.Store(file, section.getString(key + "-password"));
    }

    private static @Nullable Path path(Config section, String key) {
        return section.getString(key).isEmpty() ? null : Path.of(section.getString(key));
    }

    private static @Nullable Address address(Config section, String key) {
        return section.getString(key).isEmpty() ? null : address(section.getString(key));
    }

    public static Address address(String text) {
        try {
            return Address.parse(Objects.requireNonNull(text, "address"));
        } catch (IllegalArgumentException e) {
            throw misuse(Failures.words(e));
        }
    }

    static Duration duration(Config section, String key, Duration least) {
        Duration value = section.getDuration(key);
        if (value.compareTo(least) < 0 || value.compareTo(LONGEST) > 0) {
            throw misuse("viceroy.%s must lie between %s and %d days"
                    .formatted(key, Failures.words(least), LONGEST.toDays()));
        }
        return value;
    }

    private static long number(Config section, String key, long least, long most) {
        long value = section.getLong(key);
        if (value < least || value > most) {
            throw misuse("viceroy.%s must lie between %d and %d".formatted(key, least, most));
        }
        return value;
    }
}
