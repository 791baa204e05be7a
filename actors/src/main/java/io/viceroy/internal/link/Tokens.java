package io.viceroy.internal.link;

import static io.viceroy.internal.runtime.Failures.misuse;

import io.viceroy.internal.protocol.Protocol;
import io.viceroy.wire.Access;
import io.viceroy.wire.ViceroyException;
import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.nio.charset.CharacterCodingException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * A node's tokens: those of its settings, and those of a file that is read again for each greeting, so that a token can
 * be rotated under a running node. The file has a token a line, perhaps followed by {@code read-only}. Thread-safe.
 */
public final class Tokens {
    private static final Logger log = LoggerFactory.getLogger(Tokens.class);
    private static final int MAX_FILE_BYTES = 64 << 10;

    private final List<Token> fixed = new ArrayList<>();
    private final @Nullable Path file;
    private List<Token> current;
    private String lastTrouble = "";

    public Tokens(List<String> full, List<String> readOnly, @Nullable Path file) {
        full.forEach(secret -> fixed.add(token(secret, Access.READ_WRITE)));
        readOnly.forEach(secret -> fixed.add(token(secret, Access.READ)));
        current = load(fixed, file);
        // A pipe can be read only once.
        this.file = file != null && Files.isRegularFile(file) ? file : null;
    }

    /** Returns the tokens now. If the file has gone bad, those that it last held stand, so the door never opens. */
    public synchronized List<Token> current() {
        if (file != null) {
            try {
                current = load(fixed, file);
                lastTrouble = "";
            } catch (ViceroyException e) {
                if (!e.reason().equals(lastTrouble)) {
                    log.warn("Keeping the earlier tokens: {}", e.getMessage());
                }
                lastTrouble = e.reason();
            }
        }
        return current;
    }

    private static List<Token> load(List<Token> fixed, @Nullable Path file) {
        List<Token> tokens = new ArrayList<>(fixed);
        if (file != null) {
            tokens.addAll(parse(file, read(file).lines().map(String::strip).toList()));
        }
        if (tokens.size() > Protocol.MAX_PROOFS) {
            throw misuse("a node has at most %d tokens, not %d".formatted(Protocol.MAX_PROOFS, tokens.size()));
        }
        return List.copyOf(tokens);
    }

    private static String read(Path file) {
        try (InputStream in = Files.newInputStream(file)) {
            byte[] bytes = in.readNBytes(MAX_FILE_BYTES + 1);
            if (bytes.length > MAX_FILE_BYTES) {
                throw misuse("the token file " + file + " is too large to be one");
            }
            String text = StandardCharsets.UTF_8
                    .newDecoder()
                    .decode(ByteBuffer.wrap(bytes))
                    .toString();
            return text.startsWith("\uFEFF") ? text.substring(1) : text;
        } catch (NoSuchFileException e) {
            throw misuse("the token file " + file + " does not exist");
        } catch (CharacterCodingException e) {
            throw misuse("the token file " + file + " is not UTF-8 text");
        } catch (IOException e) {
            throw misuse("the token file " + file + " cannot be read: " + e);
        }
    }

    private static List<Token> parse(Path file, List<String> lines) {
        List<Token> tokens = new ArrayList<>();
        for (int number = 1; number <= lines.size(); number++) {
            String line = lines.get(number - 1);
            if (line.isEmpty() || line.startsWith("#")) {
                continue;
            }
            String[] words = line.split("\\s+", -1);
            if (words.length > 2 || (words.length == 2 && !words[1].equals("read-only"))) {
                throw misuse("line %d of the token file %s is not TOKEN or TOKEN read-only".formatted(number, file));
            }
            tokens.add(token(words[0], words.length == 2 ? Access.READ : Access.READ_WRITE));
        }
        if (tokens.isEmpty()) {
            throw misuse("the token file " + file + " holds no token");
        }
        return tokens;
    }

    private static Token token(String secret, Access access) {
        if (secret.isBlank()) {
            throw misuse("a token cannot be blank");
        }
        return new Token(secret, access);
    }
}
