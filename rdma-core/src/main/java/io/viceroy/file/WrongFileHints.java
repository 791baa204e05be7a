package io.viceroy.file;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import io.viceroy.internal.file.FileErrors;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.regex.Pattern;

/** Recognises what people often have in place of a tensor file, once reading it has failed. */
final class WrongFileHints {
    private static final int HEAD_BYTES = 512;

    // A safetensors header's length can begin like a pickle, but JSON follows it.
    private static final Pattern PICKLE = Pattern.compile("(?s)\\x80[\\x02-\\x05](?!.{6}\\{)");
    private static final Pattern TORCH_ARCHIVE = Pattern.compile("(?s)PK\\x03\\x04.*data\\.pkl");

    private WrongFileHints() {}

    static IOException explain(Path file, IOException failure) {
        String head = head(file);
        String words;
        if (head.startsWith("version https://git-lfs")) {
            words = "a Git LFS pointer, not the file itself: run 'git lfs pull'";
        } else if (PICKLE.matcher(head).lookingAt()
                || TORCH_ARCHIVE.matcher(head).lookingAt()) {
            words = "a Python pickle, which could run code and is never read: convert it to safetensors";
        } else {
            words = FileErrors.words(failure);
        }
        return FileErrors.of(file, words, failure);
    }

    private static String head(Path file) {
        if (!Files.isRegularFile(file)) {
            return "";
        }
        try (InputStream in = Files.newInputStream(file)) {
            return new String(in.readNBytes(HEAD_BYTES), ISO_8859_1);
        } catch (IOException _) {
            // The failure that is being explained says why.
            return "";
        }
    }
}
