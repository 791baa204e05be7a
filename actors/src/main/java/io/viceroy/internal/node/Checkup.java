package io.viceroy.internal.node;

import com.typesafe.config.Config;
import com.typesafe.config.ConfigException;
import com.typesafe.config.ConfigFactory;
import io.viceroy.internal.device.Devices;
import io.viceroy.internal.device.Support;
import io.viceroy.internal.link.Encryption;
import io.viceroy.internal.memory.accelerator.MemoryKind;
import io.viceroy.internal.memory.accelerator.PeerToPeer;
import io.viceroy.internal.runtime.Environment;
import io.viceroy.internal.runtime.Settings;
import io.viceroy.internal.runtime.failure.Failures;
import io.viceroy.internal.transport.Domain;
import io.viceroy.internal.transport.Finding;
import io.viceroy.internal.transport.Transport;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;

/** Tries every transport as a client with some settings would, and collects what each says of itself. It dials nobody. */
public final class Checkup {
    /**
     * @param usable whether it opens here
     * @param used whether a node with these settings would open it too
     * @param reason why it is used, or why not and the mend
     * @param protection whether its bytes are kept from a wiretap
     * @param domains what it opens, the best first
     * @param devices the NICs among them
     */
    public record Verdict(
            String name,
            boolean usable,
            boolean used,
            String reason,
            String protection,
            List<String> domains,
            List<String> devices,
            List<Finding> findings) {}

    private final Config section;
    private final String wanted;
    private final Encryption encryption;

    private Checkup(Config section) {
        this.section = section;
        this.wanted = NodeConfig.of(section, null).settings().transport();
        this.encryption = Encryption.of(section.getString("encryption"));
    }

    /**
     * Returns a verdict on each transport, in the order of preference.
     *
     * @param overrides settings by their keys under {@code viceroy}
     */
    public static List<Verdict> run(Map<String, Object> overrides) {
        return run(Transports.all(), overrides);
    }

    static List<Verdict> run(List<Transport> all, Map<String, Object> overrides) {
        try {
            Checkup checkup = new Checkup(NodeConfig.section(overrides));
            List<Transport> chosen = Transports.chosen(all, checkup.wanted);
            return all.stream()
                    .map(transport -> checkup.judge(transport, chosen.contains(transport)))
                    .toList();
        } catch (ConfigException e) {
            throw Failures.misuse("a setting is wrong: " + e.getMessage());
        }
    }

    /** Returns what each kind of memory says of itself under those settings. This loads the vendors' libraries. */
    public static List<Finding> memory(Map<String, Object> overrides) {
        PeerToPeer setting = NodeConfig.of(NodeConfig.section(overrides), null)
                .accelerators()
                .peerToPeer();
        return Devices.providers().stream()
                .map(provider -> {
                    Support support = provider.support();
                    String subject = provider.kind().label();
                    if (provider.kind() == MemoryKind.SYSTEM) {
                        return Finding.fact(subject, support.words());
                    }
                    return !support.initialised()
                            ? Finding.fact(subject, "not initialised: " + support.words())
                            : Finding.probe(subject, () -> {
                                support.validate(provider.kind(), setting);
                                return support.words() + "; " + support.peerToPeer(setting);
                            });
                })
                .toList();
    }

    private Verdict judge(Transport transport, boolean isChosen) {
        Config asIfNamed =
                ConfigFactory.parseMap(Map.of("transport", transport.name())).withFallback(section);
        Settings settings = NodeConfig.of(isChosen ? section : asIfNamed, null).settings();
        List<Finding> findings = examine(transport, settings);
        try (Environment environment = new Environment(settings, Runnable::run)) {
            Transports.checkAllowed(transport, encryption);
            List<Domain> domains = transport.open(environment, null);
            List<String> descriptions =
                    domains.stream().map(Domain::description).toList();
            domains.reversed().forEach(Domain::close);
            if (domains.stream().anyMatch(Domain::awaitsLink)) {
                throw new ViceroyException(Kind.REFUSED, "no link is up: a node uses the next transport until one is");
            }
            return new Verdict(
                    transport.name(),
                    true,
                    isChosen,
                    reason(transport, isChosen),
                    protection(transport),
                    descriptions,
                    Domain.cardNames(domains.stream()),
                    findings);
        } catch (RuntimeException | LinkageError e) {
            return new Verdict(
                    transport.name(),
                    false,
                    false,
                    Failures.words(e),
                    protection(transport),
                    List.of(),
                    List.of(),
                    findings);
        }
    }

    private String protection(Transport transport) {
        return switch (transport.protection()) {
            case SAME_USER -> "stay within one user's memory";
            case NONE -> "cannot be encrypted; viceroy.encryption=required rules this transport out";
            case ENCRYPTABLE ->
                switch (encryption) {
                    case OFF -> "not encrypted unless the peer demands it, as viceroy.encryption is off";
                    case AUTO -> "encrypted with TLS 1.3 beyond loopback";
                    case REQUIRED -> "encrypted with TLS 1.3";
                };
        };
    }

    private static List<Finding> examine(Transport transport, Settings settings) {
        try {
            return Stream.concat(transport.examine().stream(), transport.describe(settings).stream())
                    .toList();
        } catch (RuntimeException | LinkageError e) {
            return List.of(Finding.problem("examination", Failures.words(e)));
        }
    }

    private String reason(Transport transport, boolean isChosen) {
        if (!wanted.equals(Settings.AUTO)) {
            return "viceroy.transport names " + wanted;
        }
        return isChosen
                ? "it is tried automatically"
                : "it is used only when both nodes name it (--transport " + transport.name() + ")";
    }
}
