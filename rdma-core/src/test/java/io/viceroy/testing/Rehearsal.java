package io.viceroy.testing;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.viceroy.internal.memory.Memory;
import io.viceroy.internal.runtime.Environment;
import io.viceroy.internal.transport.Direction;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** Loads JUnit, AssertJ and the native linker, for the {@link ClassCache} of a guest that is given none. */
public final class Rehearsal {
    public static void main(String[] arguments) {
        assertThat(GuestTests.passes(Rehearsal.class.getName())).isTrue();
    }

    @ParameterizedTest
    @EnumSource
    void anAllocation(Direction direction, @TempDir Path folder) {
        try (Environment environment = new Environment(TestSettings.DEFAULT, Runnable::run);
                Memory memory = new Memory(environment)) {
            assertThat(List.of(memory.allocate(4 << 20), direction, folder)).hasSize(3);
            assertThatThrownBy(() -> memory.allocate(Long.MAX_VALUE)).hasMessageContaining("allocate");
        }
    }
}
