package io.viceroy.internal.file;

import com.fasterxml.jackson.core.JsonLocation;
import com.fasterxml.jackson.core.JsonProcessingException;
import io.viceroy.internal.text.Printable;
import java.io.EOFException;
import java.io.IOException;
import java.nio.file.AccessDeniedException;
import java.nio.file.FileSystemException;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.util.Map;
import java.util.stream.Collectors;

/** Makes the errors that users see: one printable line with the file and the cause. */
public final class FileErrors {
    private static final int MAX_QUOTED_CHARS = 200;
    private static final int MAX_LISTED = 8;

    private FileErrors() {}

    public static IOException of(Path file, String cause) {
        return new IOException(Printable.of(file + ": " + cause));
    }

    public static IOException of(Path file, IOException cause) {
        return of(file, words(cause), cause);
    }

    public static IOException of(Path file, String words, IOException cause) {
        IOException error = of(file, words);
        error.initCause(cause);
        return error;
    }

    public static IOException truncated(long neededBytes, long bytes) {
        return new IOException("truncated: it has %d bytes, and its header calls for %d".formatted(bytes, neededBytes));
    }

    /** Quotes a file's own text, which may be of any length. */
    public static String quoted(String text) {
        return "'" + (text.length() > MAX_QUOTED_CHARS ? text.substring(0, MAX_QUOTED_CHARS) + "..." : text) + "'";
    }

    /** Lists the first few of some things, each with its reason. */
    public static String firstOf(Map<?, String> reasons) {
        String first = reasons.entrySet().stream()
                .limit(MAX_LISTED)
                .map(each -> each.getKey() + " (" + each.getValue() + ")")
                .collect(Collectors.joining(", "));
        return reasons.size() > MAX_LISTED ? first + " and " + (reasons.size() - MAX_LISTED) + " more" : first;
    }

    private static String malformed(JsonProcessingException json) {
        JsonLocation place = json.getLocation();
        String where = place == null ? "" : " at line %d, column %d".formatted(place.getLineNr(), place.getColumnNr());
        // Jackson's advice on its own options is of no use to the file's owner.
        return "malformed JSON" + where + ": "
                + json.getOriginalMessage().replaceFirst("(: enable `| \\(not recognized as).*", "");
    }

    public static String words(IOException cause) {
        return switch (cause) {
            case NoSuchFileException _ -> "no such file or folder";
            case AccessDeniedException _ -> "permission denied";
            case FileSystemException other when other.getReason() != null -> other.getReason();
            case JsonProcessingException json -> malformed(json);
            case EOFException _ -> "truncated: it ends too early";
            default -> cause.getMessage() != null ? cause.getMessage() : cause.toString();
        };
    }
}
