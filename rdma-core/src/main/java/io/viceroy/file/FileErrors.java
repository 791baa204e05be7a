package io.viceroy.file;

import com.fasterxml.jackson.core.JsonProcessingException;
import io.viceroy.internal.text.Printable;
import java.io.EOFException;
import java.io.IOException;
import java.nio.file.AccessDeniedException;
import java.nio.file.FileSystemException;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;

/** Makes the errors that users see: one printable line with the file and the cause. */
final class FileErrors {
    private FileErrors() {}

    static IOException of(Path file, String cause) {
        return new IOException(Printable.of(file + ": " + cause));
    }

    static IOException of(Path file, IOException cause) {
        return of(file, words(cause), cause);
    }

    static IOException of(Path file, String words, IOException cause) {
        IOException error = of(file, words);
        error.initCause(cause);
        return error;
    }

    static IOException truncated(long neededBytes, long bytes) {
        return new IOException("truncated: it has %d bytes, and its header calls for %d".formatted(bytes, neededBytes));
    }

    static String words(IOException cause) {
        return switch (cause) {
            case NoSuchFileException _ -> "no such file or folder";
            case AccessDeniedException _ -> "permission denied";
            case FileSystemException other when other.getReason() != null -> other.getReason();
            case JsonProcessingException json -> "malformed JSON: " + json.getOriginalMessage();
            case EOFException _ -> "truncated: it ends too early";
            default -> cause.getMessage() != null ? cause.getMessage() : cause.toString();
        };
    }
}
