package io.viceroy.benchmark.program;

import io.viceroy.benchmark.program.Trial.Step;
import java.lang.foreign.MemorySegment;
import java.util.concurrent.atomic.AtomicLong;

/** The checks that every contender's contiguous transfers get. */
final class Trials {
    private Trials() {}

    /** @param read copies the start of the {@link Words} */
    static Trial reading(MemorySegment destination, Step read) {
        return new Trial(() -> Words.clear(destination), read, () -> Words.check(destination, 0));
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
