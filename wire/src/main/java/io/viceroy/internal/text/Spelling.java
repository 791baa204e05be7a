package io.viceroy.internal.text;

import java.util.Collection;
import java.util.Locale;
import java.util.stream.IntStream;

/** Guesses what a mistyped name stands for. */
public final class Spelling {
    private static final int MOST_MISTAKES = 4;

    private Spelling() {}

    /** Returns words to append to an error, or none if no name is near. */
    public static String suggestion(String typed, Collection<String> names) {
        String wanted = typed.toLowerCase(Locale.ROOT);
        int limit = Math.min(MOST_MISTAKES, (wanted.length() + 2) / 3);
        String words = "";
        for (String name : names) {
            if (Math.abs(name.length() - wanted.length()) <= limit) {
                int mistakes = edits(wanted, name.toLowerCase(Locale.ROOT));
                if (mistakes <= limit) {
                    words = ": did you mean '" + name + "'?";
                    limit = mistakes - 1;
                }
            }
        }
        return words;
    }

    /** Levenshtein's distance, a row at a time. */
    private static int edits(String from, String to) {
        int[] row = IntStream.rangeClosed(0, to.length()).toArray();
        for (int i = 0; i < from.length(); i++) {
            int diagonal = row[0]++;
            for (int j = 0; j < to.length(); j++) {
                int replacing = diagonal + (from.charAt(i) == to.charAt(j) ? 0 : 1);
                diagonal = row[j + 1];
                row[j + 1] = Math.min(replacing, Math.min(diagonal, row[j]) + 1);
            }
        }
        return row[to.length()];
    }
}
