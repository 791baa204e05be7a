package io.viceroy.internal.link;

import static io.viceroy.internal.runtime.failure.Failures.misuse;

import io.viceroy.internal.protocol.Protocol;
import io.viceroy.wire.Access;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * A node's tokens: those of its settings and of its {@link TokenFile}, or else its {@link UserSecret}. A file is read again
 * whenever they are asked for, so that a token can be added or removed under a running node. Thread-safe.
 */
public final class Tokens {
    private static final Logger log = LoggerFactory.getLogger(Tokens.class);

    private final Map<String, Access> ofSettings = new LinkedHashMap<>();
    private final @Nullable Path file;
    private final @Nullable UserSecret userSecret;
    private final boolean isOptional;
    private Map<String, Access> lastSound;
    private Map<String, Access> current;
    private String lastWarning = "";

    public Tokens(List<String> full, List<String> readOnly, @Nullable Path file, boolean insecure) {
        this(full, readOnly, file, insecure, UserSecret.ofThisUser());
    }

    Tokens(List<String> full, List<String> readOnly, @Nullable Path file, boolean insecure, UserSecret otherwise) {
        full.forEach(secret -> addSetting(secret, Access.READ_WRITE));
        readOnly.forEach(secret -> addSetting(secret, Access.READ));
        TokenFile reading = file == null ? null : TokenFile.read(file, ofSettings);
        lastSound = reading == null ? ofSettings : reading.rights();
        Optional<String> fault = reading == null ? excess(ofSettings) : faultOf(reading);
        if (fault.isPresent()) {
            throw misuse(fault.get());
        }
        if (reading != null) {
            reading.warning().ifPresent(this::warn);
        }
        current = lastSound;
        userSecret = current.isEmpty() ? otherwise : null;
        isOptional = insecure && !wereGiven();
        // A pipe can be read only once.
        this.file = userSecret != null
                ? userSecret.file().orElse(null)
                : file != null && Files.isRegularFile(file) ? file : null;
    }

    /** Returns whether peers need no token, because this node was given none and is {@code insecure}. */
    public boolean areOptional() {
        return isOptional;
    }

    /** Returns whether the settings or the environment name the tokens. */
    boolean wereGiven() {
        return userSecret == null || userSecret.file().isEmpty();
    }

    /** Returns the file of the user's secret, if it exists and the token is read from there. */
    public Optional<Path> userSecretFile() {
        return Optional.ofNullable(userSecret).flatMap(UserSecret::file).filter(Files::exists);
    }

    /** Returns whether the tokens can change while the node runs. */
    boolean canChange() {
        return file != null;
    }

    /** Says which token this node has, and how to share one, for a refusal. */
    public String advice() {
        return userSecret != null
                ? userSecret.advice()
                : "This node's tokens are those of %s. The other node lacks them or has removed them. If it was given no token, it has its user's secret, in ~/.viceroy/token"
                        .formatted(file != null ? "the file " + file : "its settings");
    }

    /** Makes the user's secret if a listener needs it, and throws if that would leave the listener of no use. */
    public synchronized void prepareToListen(boolean isLoopback) {
        if (userSecret == null || isOptional) {
            return;
        }
        userSecret
                .provide()
                .ifPresentOrElse(
                        why -> {
                            String fix = ": give a token (--token-file, viceroy.token-file, or the variable "
                                    + UserSecret.VARIABLE + ")";
                            if (!isLoopback) {
                                throw misuse(why + fix + ", or let anyone in (--insecure, viceroy.insecure)");
                            }
                            log.warn("Only this process and its children can reach this node, as {}{}", why, fix);
                        },
                        () -> {
                            if (file != null) {
                                userSecret.checkPrivate();
                                TokenFile reading = TokenFile.read(file, ofSettings);
                                faultOf(reading).ifPresent(fault -> {
                                    throw misuse(fault);
                                });
                                adopt(reading);
                            }
                        });
    }

    /** Returns the tokens now. A file that has gone bad can take rights away, but never grants one. */
    public synchronized List<Token> current() {
        return rights().entrySet().stream()
                .map(each -> new Token(each.getKey(), each.getValue()))
                .toList();
    }

    private Map<String, Access> rights() {
        if (file != null) {
            readAgain(file);
        }
        Map<String, Access> all = new LinkedHashMap<>(current);
        if (userSecret != null) {
            userSecret.inMemory().forEach(secret -> all.put(secret, Access.READ_WRITE));
        }
        return all;
    }

    /** Returns the secrets that give a right, to hand to a part of this program that cannot read them where this did. */
    public synchronized List<String> secrets(Access access) {
        return rights().entrySet().stream()
                .filter(each -> each.getValue() == access)
                .map(Map.Entry::getKey)
                .toList();
    }

    private void readAgain(Path file) {
        if (userSecret != null && !Files.isReadable(file)) {
            if (!current.isEmpty() && userSecret.isDeleted()) {
                warn("The user's secret grants nothing, as " + file + " has been deleted");
                current = ofSettings;
            }
            return;
        }
        try {
            if (userSecret != null) {
                userSecret.checkPrivate();
            }
            adopt(TokenFile.read(file, ofSettings));
        } catch (ViceroyException e) {
            if (e.kind() != Kind.OUT_OF_RESOURCES) {
                warn("The token file grants nothing, as " + e.getMessage());
                current = ofSettings;
            } else if (current.isEmpty()) {
                throw e;
            } else {
                warn("Keeping the earlier tokens, as " + e.getMessage());
            }
        }
    }

    private void adopt(TokenFile reading) {
        Optional<String> fault = faultOf(reading);
        if (fault.isEmpty()) {
            lastSound = reading.rights();
            current = lastSound;
            reading.warning().ifPresentOrElse(this::warn, () -> lastWarning = "");
            return;
        }
        warn("Until the token file is fixed, no token is added, and those from just above the fault on can only read: "
                + fault.get());
        Map<String, Access> kept = new LinkedHashMap<>(reading.rights());
        kept.keySet().retainAll(lastSound.keySet());
        kept.replaceAll((secret, access) -> lastSound.get(secret) == access ? access : Access.READ);
        current = kept;
    }

    private void warn(String warning) {
        if (!warning.equals(lastWarning)) {
            log.warn("{}", warning);
        }
        lastWarning = warning;
    }

    private void addSetting(String secret, Access access) {
        if (secret.isBlank()) {
            throw misuse("a token cannot be blank");
        }
        if (secret.strip().equalsIgnoreCase("read-only")) {
            throw misuse("'read-only' is a right, not a token: list such tokens in viceroy.read-only-tokens");
        }
        Access earlier = ofSettings.put(secret, access);
        if (earlier != null && earlier != access) {
            throw misuse("a token is in both viceroy.tokens and viceroy.read-only-tokens: keep one of the two");
        }
    }

    private static Optional<String> faultOf(TokenFile reading) {
        return reading.firstFault().or(() -> excess(reading.rights()));
    }

    private static Optional<String> excess(Map<String, Access> rights) {
        return rights.size() > Protocol.MAX_PROOFS
                ? Optional.of("a node has at most %d tokens, not %d".formatted(Protocol.MAX_PROOFS, rights.size()))
                : Optional.empty();
    }
}
