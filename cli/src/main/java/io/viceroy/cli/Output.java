package io.viceroy.cli;

import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.core.json.JsonWriteFeature;
import com.fasterxml.jackson.databind.json.JsonMapper;
import io.viceroy.internal.text.Printable;
import java.io.IOException;
import java.util.List;
import java.util.stream.IntStream;

/** Prints results. Whatever a peer has put in them stays text. */
final class Output {
    static final String UNWRITABLE = "cannot write to standard output";

    private Output() {}

    static void json(Object value) throws JsonProcessingException {
        System.out.println(JsonMapper.builder()
                .enable(JsonWriteFeature.ESCAPE_NON_ASCII)
                .build()
                .writeValueAsString(value));
    }

    /** Prints rows of one length in aligned columns. */
    static void table(List<List<String>> rows) {
        List<List<String>> cells = rows.stream()
                .map(row -> row.stream().map(Printable::of).toList())
                .toList();
        int[] widths = IntStream.range(0, cells.isEmpty() ? 0 : cells.getFirst().size())
                .map(column -> cells.stream()
                        .mapToInt(row -> row.get(column).length())
                        .max()
                        .orElse(0))
                .toArray();
        StringBuilder text = new StringBuilder();
        for (List<String> row : cells) {
            for (int column = 0; column < widths.length - 1; column++) {
                text.append(row.get(column))
                        .repeat(' ', widths[column] - row.get(column).length() + 2);
            }
            text.append(row.getLast()).append(System.lineSeparator());
        }
        System.out.print(text);
    }

    static void checkWritten() throws IOException {
        if (System.out.checkError()) {
            throw new IOException(UNWRITABLE);
        }
    }

    static String count(long count, String noun) {
        return count + " " + noun + (count == 1 ? "" : "s");
    }
}
