package io.viceroy.cli;

import io.viceroy.wire.Shaped;
import java.util.Optional;

/** What {@code NAME[SLICE]} means, unless a tensor has that whole text as its name. */
record Selector(String name, Optional<String> slice) {
    static Selector parse(String text) {
        int bracket = text.lastIndexOf('[');
        return bracket < 1 || !text.endsWith("]")
                ? new Selector(text, Optional.empty())
                : new Selector(text.substring(0, bracket), Optional.of(text.substring(bracket + 1, text.length() - 1)));
    }

    <T extends Shaped<T>> T viewOf(T tensor) {
        return slice.map(tensor::slice).orElse(tensor);
    }
}
