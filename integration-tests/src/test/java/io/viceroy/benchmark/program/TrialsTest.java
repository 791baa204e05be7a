package io.viceroy.benchmark.program;

import static org.assertj.core.api.Assertions.assertThatCode;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.viceroy.benchmark.program.Trial.Step;
import java.lang.foreign.MemorySegment;
import org.junit.jupiter.api.Test;

/** A contender cannot pass on bytes that were there before. */
class TrialsTest {
    private static final long BYTES = 64;

    private final MemorySegment here = Words.allocate(BYTES);
    private final MemorySegment there = Words.allocate(BYTES);

    @Test
    void aReadMustBringEveryByte() {
        assertThatCode(() -> run(Trials.reading(here, () -> here.copyFrom(there))))
                .doesNotThrowAnyException();
        assertThatThrownBy(() -> run(Trials.reading(here, () -> here.copyFrom(there.asSlice(0, BYTES - 8)))))
                .hasMessage("wrong bytes at 56 of 64");
    }

    @Test
    void aWriteMustLandEachTime() {
        Step readBack = () -> here.copyFrom(there);
        assertThatCode(() -> run(Trials.writing(here, () -> there.copyFrom(here), readBack)))
                .doesNotThrowAnyException();
        assertThatThrownBy(() -> run(Trials.writing(here, Step.NOTHING, readBack)))
                .hasMessage("wrong bytes at 0 of 64");
    }

    private static void run(Trial trial) throws Exception {
        trial.reset().run();
        trial.work().run();
        trial.verify().run();
    }
}
