package io.viceroy.cli;

import io.viceroy.wire.Shaped;
import io.viceroy.wire.ViceroyException;
import java.io.IOException;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/** Tensors by name, and what each {@code NAME[SLICE]} on a command line means among them. */
interface Catalog<T extends Shaped<T>> {
    Optional<T> find(String name);

    /** Fails with a suggestion if there is no such tensor. */
    T lookup(String name);

    /** Fails if the pattern matches nothing. */
    Map<String, T> matching(String pattern) throws IOException;

    /** Returns the tensor or the view that a text stands for, by its name. A name may itself end in brackets. */
    default Map.Entry<String, T> select(String text) {
        Selector selector = Selector.parse(text);
        return selector.slice()
                .flatMap(_ -> find(text))
                .map(tensor -> Map.entry(text, tensor))
                .orElseGet(() -> Map.entry(selector.name(), selector.viewOf(lookup(selector.name()))));
    }

    /** Patterns may overlap, as long as they mean the same view of a tensor. */
    default Map<String, T> selectAll(List<String> texts) throws IOException {
        Map<String, T> views = new LinkedHashMap<>();
        for (String text : texts) {
            for (Map.Entry<String, T> view : viewsOf(text).entrySet()) {
                T earlier = views.putIfAbsent(view.getKey(), view.getValue());
                if (earlier != null && !earlier.equals(view.getValue())) {
                    throw new IOException("'" + view.getKey()
                            + "' is named twice with different slices, but a file holds each name once");
                }
            }
        }
        return views;
    }

    private Map<String, T> viewsOf(String text) throws IOException {
        Selector selector = Selector.parse(text);
        if (!NamePattern.isOne(selector.name())
                || find(text).or(() -> find(selector.name())).isPresent()) {
            return Map.ofEntries(select(text));
        }
        Map<String, T> views = new LinkedHashMap<>();
        for (Map.Entry<String, T> match : matching(selector.name()).entrySet()) {
            try {
                views.put(match.getKey(), selector.viewOf(match.getValue()));
            } catch (ViceroyException e) {
                throw new IOException("'%s' matches '%s': %s".formatted(text, match.getKey(), e.reason()), e);
            }
        }
        return views;
    }
}
