package io.viceroy.wire;

import static io.viceroy.wire.Layout.misuse;

import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.stream.LongStream;

/** Applies NumPy's basic indexing to a layout: indexes, ranges with steps, and one ellipsis. */
final class Subscript {
    private static final String ELLIPSIS = "...";

    private final Layout source;
    private final String text;
    private final LongStream.Builder shape = LongStream.builder();
    private final LongStream.Builder strides = LongStream.builder();
    private long offset;

    private Subscript(Layout source, String text) {
        this.source = source;
        this.text = text;
        this.offset = source.offset();
    }

    static Layout apply(Layout source, String text) {
        return new Subscript(source, text).apply();
    }

    private Layout apply() {
        List<String> terms = termPerDimension();
        for (int dimension = 0; dimension < terms.size(); dimension++) {
            String[] bounds = terms.get(dimension).split(":", -1);
            switch (bounds.length) {
                case 1 -> index(dimension, number(bounds[0]));
                case 2 -> range(dimension, bounds[0], bounds[1], 1);
                case 3 -> range(dimension, bounds[0], bounds[1], bounds[2].isBlank() ? 1 : number(bounds[2]));
                default -> throw malformed("a range is START:STOP or START:STOP:STEP");
            }
        }
        return new Layout(
                source.dtype(), shape.build().toArray(), strides.build().toArray(), offset);
    }

    private List<String> termPerDimension() {
        List<String> terms = new ArrayList<>();
        for (String term : text.split(",", -1)) {
            terms.add(term.strip());
        }
        if (terms.size() > 1 && terms.getLast().isEmpty()) {
            terms.removeLast();
        }
        int gap = terms.contains(ELLIPSIS) ? terms.indexOf(ELLIPSIS) : terms.size();
        terms.remove(ELLIPSIS);
        if (terms.contains(ELLIPSIS)) {
            throw malformed("it can have only one ellipsis");
        }
        if (terms.size() > source.rank()) {
            throw malformed("it has %d terms for %d dimensions".formatted(terms.size(), source.rank()));
        }
        terms.addAll(gap, Collections.nCopies(source.rank() - terms.size(), ":"));
        return terms;
    }

    private void index(int dimension, long index) {
        long size = source.size(dimension);
        if (index < -size || index >= size) {
            throw Views.outside(source, dimension, index);
        }
        offset += (index < 0 ? index + size : index) * source.stride(dimension);
    }

    private void range(int dimension, String startText, String stopText, long step) {
        if (step == 0) {
            throw malformed("a step cannot be zero");
        }
        long size = source.size(dimension);
        // A reversed range runs from the last position down to just before the first.
        long low = step > 0 ? 0 : -1;
        long high = low + size;
        long start = startText.isBlank() ? (step > 0 ? low : high) : clip(number(startText), size, low, high);
        long stop = stopText.isBlank() ? (step > 0 ? high : low) : clip(number(stopText), size, low, high);
        long count = Math.max(0, Math.ceilDiv(stop - start, step));
        shape.add(count);
        strides.add(source.stride(dimension) * (count > 1 ? step : 1));
        offset += start * source.stride(dimension);
    }

    private static long clip(long bound, long size, long low, long high) {
        return Math.clamp(bound < 0 ? bound + size : bound, low, high);
    }

    private long number(String term) {
        try {
            return Long.parseLong(term.strip());
        } catch (NumberFormatException e) {
            throw malformed("'" + term.strip() + "' is not a whole number");
        }
    }

    private ViceroyException malformed(String why) {
        return misuse("[" + text + "] is not a slice of " + source + ": " + why);
    }
}
