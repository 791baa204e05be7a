package io.viceroy.internal.link;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.viceroy.internal.net.Hosts;
import io.viceroy.internal.protocol.Message;
import io.viceroy.internal.protocol.Message.Challenge;
import io.viceroy.internal.protocol.Message.Hello;
import io.viceroy.internal.protocol.Message.Proof;
import io.viceroy.internal.protocol.Message.Welcome;
import io.viceroy.internal.protocol.Protocol;
import io.viceroy.wire.Access;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.security.SecureRandom;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HexFormat;
import java.util.List;
import java.util.Optional;
import java.util.UUID;

/**
 * The four messages that open a link, as functions of those before. Each side proves a token over both sides' nonces, so a
 * recorded greeting is of no use later. A step that refuses throws.
 *
 * <p>A proof also covers a <em>binding</em>, which keeps a party in the middle from passing it on. Under TLS that is the
 * hash of the owner's certificate. On a plain link it is the name of the {@link DirectConnection}. It is empty only where
 * encryption is off.
 */
record Greeting(Duration silence, List<String> capabilities) {
    private static final SecureRandom RANDOM = new SecureRandom();

    /**
     * All that a client has shown. An owner keeps it, to judge the client again when its tokens change.
     *
     * @param binding absent if the owner can name none, and so accepts no proof
     */
    record Claim(Hello hello, Challenge challenge, Proof proof, Optional<String> binding) {
        /** Returns the best token that the client has proved, and the owner's answer to it. */
        Optional<Match> match(List<Token> tokens) {
            return binding.stream()
                    .flatMap(binding -> tokens.stream()
                            .filter(token -> isProved(token, binding))
                            .map(token -> new Match(
                                    token.access(), token.prove(statement("owner", hello, challenge, binding)))))
                    .max(Comparator.comparing(Match::access));
        }

        private boolean isProved(Token token, String binding) {
            String statement = statement("dialer", hello, challenge, binding);
            return proof.proofs().stream().anyMatch(shown -> token.isProvedBy(shown, statement));
        }
    }

    record Match(Access access, String ownersProof) {}

    static Greeting of(Links.Policy policy) {
        List<String> capabilities = new ArrayList<>(List.of(
                Protocol.RUNS,
                Protocol.DIRECTORY,
                Protocol.LENDING,
                Protocol.DELTAS,
                Protocol.CARDS,
                Protocol.PROCESS_MEMORY,
                Protocol.TLS_DATA));
        if (policy.encryption() == Encryption.OFF) {
            capabilities.add(Protocol.PLAIN_DATA);
        }
        Hosts.kernel()
                .map(kernel -> Protocol.HOST_PREFIX + UUID.nameUUIDFromBytes(kernel.getBytes(UTF_8)))
                .ifPresent(capabilities::add);
        return new Greeting(policy.silence(), List.copyOf(capabilities));
    }

    /** Returns whether a plain link's proofs may be unbound, because neither side asks for protection. */
    boolean mayBeUnbound(Challenge challenge) {
        return capabilities.contains(Protocol.PLAIN_DATA)
                && (challenge.capabilities().contains(Protocol.PLAIN_DATA)
                        || !challenge.capabilities().contains(Protocol.TLS_DATA));
    }

    Hello hello(String process) {
        return new Hello(
                Protocol.OLDEST_VERSION, Protocol.NEWEST_VERSION, capabilities, process, nonce(), silence.toMillis());
    }

    Challenge challenge(Hello hello) {
        int version = Math.min(hello.newestVersion(), Protocol.NEWEST_VERSION);
        if (version < Math.max(hello.oldestVersion(), Protocol.OLDEST_VERSION)) {
            throw refused("no protocol version in common: the client speaks %d to %d, and the owner %d to %d"
                    .formatted(
                            hello.oldestVersion(),
                            hello.newestVersion(),
                            Protocol.OLDEST_VERSION,
                            Protocol.NEWEST_VERSION));
        }
        List<String> shared =
                capabilities.stream().filter(hello.capabilities()::contains).toList();
        return new Challenge(version, shared, nonce(), silence.toMillis());
    }

    static Proof proof(Hello hello, Challenge challenge, List<Token> tokens, String binding) {
        if (challenge.version() < hello.oldestVersion() || challenge.version() > hello.newestVersion()) {
            throw refused("the owner chose protocol version %d, and this node speaks %d to %d"
                    .formatted(challenge.version(), hello.oldestVersion(), hello.newestVersion()));
        }
        String statement = statement("dialer", hello, challenge, binding);
        return new Proof(tokens.stream().map(token -> token.prove(statement)).toList());
    }

    static boolean isOwnerProved(
            Hello hello, Challenge challenge, Welcome welcome, List<Token> tokens, String binding) {
        String statement = statement("owner", hello, challenge, binding);
        return tokens.stream().anyMatch(token -> token.isProvedBy(welcome.proof(), statement));
    }

    /** Returns what the two sides have agreed on, or refuses a peer that would leave the data plain against this node's will. */
    Link.Terms terms(Challenge challenge, boolean isUnderTls) {
        List<String> shared =
                challenge.capabilities().stream().filter(capabilities::contains).toList();
        boolean canEncrypt = shared.contains(Protocol.TLS_DATA);
        if (isUnderTls && !canEncrypt && !capabilities.contains(Protocol.PLAIN_DATA)) {
            throw refused(
                    "one of the two nodes is of a release that cannot encrypt tensors: upgrade it, or set viceroy.encryption=off on the other");
        }
        return new Link.Terms(
                challenge.version(), shared, isUnderTls && canEncrypt && !shared.contains(Protocol.PLAIN_DATA));
    }

    /** Returns a message as the one that is due, or throws what the other side said in its place. */
    static <T extends Message> T expect(Class<T> type, Message message) {
        if (message instanceof Message.Goodbye goodbye) {
            throw goodbye.problem().toException();
        }
        if (!type.isInstance(message)) {
            throw refused("the greeting needs a %s, not a %s"
                    .formatted(type.getSimpleName(), message.getClass().getSimpleName()));
        }
        return type.cast(message);
    }

    private static String statement(String role, Hello hello, Challenge challenge, String binding) {
        return String.join(
                " ",
                "viceroy",
                role,
                hello.oldestVersion() + "-" + hello.newestVersion(),
                Integer.toString(challenge.version()),
                hello.nonce(),
                challenge.nonce(),
                binding);
    }

    private static String nonce() {
        byte[] bytes = new byte[Message.NONCE_BYTES];
        RANDOM.nextBytes(bytes);
        return HexFormat.of().formatHex(bytes);
    }

    static ViceroyException refused(String reason) {
        return new ViceroyException(Kind.REFUSED, reason);
    }
}
