package io.viceroy.cli;

import java.io.IOException;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** A tensor's name in which each {@code *} stands for any characters, dots included. */
record NamePattern(List<String> literals) {
    static boolean isOne(String text) {
        return text.contains("*");
    }

    static NamePattern of(String text) {
        return new NamePattern(List.of(text.split("\\*", -1)));
    }

    /** Returns the tensors whose names match, in their order, and fails if the holder has none. */
    static <T> Map<String, T> matching(String text, Map<String, T> tensors, String holder) throws IOException {
        NamePattern pattern = of(text);
        Map<String, T> matches = new LinkedHashMap<>(tensors);
        matches.keySet().removeIf(name -> !pattern.matches(name));
        if (matches.isEmpty()) {
            throw new IOException("%s has no tensor whose name matches '%s'".formatted(holder, text));
        }
        return matches;
    }

    /** Takes the earliest place for each literal, which never needs undoing, where a regular expression would backtrack. */
    boolean matches(String name) {
        if (!name.startsWith(literals.getFirst())) {
            return false;
        }
        int end = literals.getFirst().length();
        for (String literal : literals.subList(1, literals.size() - 1)) {
            int start = name.indexOf(literal, end);
            if (start < 0) {
                return false;
            }
            end = start + literal.length();
        }
        return name.substring(end).endsWith(literals.getLast());
    }
}
