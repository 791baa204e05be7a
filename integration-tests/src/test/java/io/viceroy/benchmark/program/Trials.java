package io.viceroy.benchmark.program;

import io.viceroy.benchmark.program.Trial.Step;
import java.lang.foreign.MemorySegment;
import java.util.SplittableRandom;
import java.util.concurrent.atomic.AtomicLong;

/** The checks that every contender's transfers get. */
final class Trials {
    private Trials() {}

    /** @param read copies the start of the {@link Words} */
    static Trial reading(MemorySegment destination, Step read) {
        return new Trial(() -> Words.clear(destination), read, () -> Words.check(destination, 0));
    }

    /** @param gather copies those rows of the {@link Words} */
    static Trial gathering(MemorySegment destination, long[] rows, long rowBytes, Step gather) {
        return new Trial(() -> Words.clear(destination), gather, () -> {
            for (int i = 0; i < rows.length; i++) {
                Words.check(destination.asSlice(i * rowBytes, rowBytes), rows[i] * rowBytes);
            }
        });
    }

    /** Returns the same rows in every run, and none twice. */
    static long[] randomRows(int count, long tableRows) {
        return new SplittableRandom(count)
                .longs(0, tableRows)
                .distinct()
                .limit(count)
                .toArray();
    }

    /** @param readBack copies into the source from where it was written to */
    static Trial writing(MemorySegment source, Step write, Step readBack) {
        AtomicLong position = new AtomicLong();
        Step reset = () -> {
            position.set(Words.freshPosition());
            Words.fill(source, position.get());
        };
        return new Trial(reset, write, () -> {
            Words.clear(source);
            readBack.run();
            Words.check(source, position.get());
        });
    }
}
