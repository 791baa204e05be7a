package io.viceroy.internal.linux;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;

class TeardownTest {
    @Test
    void aFailureUndoesEveryStepInReverseEvenIfOneOfThemFailsToo() {
        List<Long> destroyed = new ArrayList<>();
        assertThatThrownBy(() -> Teardown.make("a test", teardown -> {
                    teardown.own(1, destroyed::add);
                    teardown.add(() -> {
                        throw new IllegalStateException("busy");
                    });
                    teardown.own(2, destroyed::add);
                    throw new IllegalStateException("no room");
                }))
                .hasMessage("no room")
                .hasSuppressedException(new IllegalStateException("busy"));
        assertThat(destroyed).containsExactly(2L, 1L);
    }
}
