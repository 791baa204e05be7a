package io.viceroy.internal.linux;

import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.viceroy.internal.linux.NativeFunction.Failure;
import io.viceroy.testing.Needs;
import java.io.IOException;
import java.lang.foreign.FunctionDescriptor;
import java.nio.file.NoSuchFileException;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

class MemoryFileTest {
    private static final long SELF = ProcessHandle.current().pid();
    private static final int BYTES = 1 << 20;

    @BeforeEach
    void needsLinux() {
        Needs.linux();
    }

    @Test
    void twoMappingsShareTheirBytesUntilTheyAreDiscarded() throws IOException {
        try (MemoryFile file = MemoryFile.create("one", BYTES);
                Mapping mine = file.map();
                MemoryFile opened = MemoryFile.open(SELF, file.descriptor(), "one", false);
                Mapping theirs = opened.map()) {
            file.reserve(0, BYTES);
            mine.prefault(0, BYTES);
            mine.segment().set(JAVA_LONG, BYTES - 8, 42);
            assertThat(theirs.segment().byteSize()).isEqualTo(BYTES);
            assertThat(theirs.segment().get(JAVA_LONG, BYTES - 8)).isEqualTo(42);
            file.discard(0, BYTES);
            assertThat(theirs.segment().get(JAVA_LONG, BYTES - 8)).isZero();
        }
    }

    @Test
    void opensNoOtherFile() throws IOException {
        try (MemoryFile file = MemoryFile.create("one", BYTES)) {
            for (int descriptor : new int[] {0, file.descriptor(), Integer.MAX_VALUE}) {
                assertThatThrownBy(() -> MemoryFile.open(SELF, descriptor, "another", true))
                        .isInstanceOf(NoSuchFileException.class);
            }
        }
    }

    @Test
    void opensNoFileThatCouldShrink() throws IOException {
        int unsealed = (int) Libc.MEMFD_CREATE.call("one", Libc.MFD_CLOEXEC);
        assertThatThrownBy(() -> MemoryFile.open(SELF, unsealed, "one", true)).hasMessageContaining("not sealed");
        Libc.CLOSE.call(unsealed);
    }

    @Test
    void aFailureNamesTheCallAndItsCause() throws IOException {
        try (MemoryFile file = MemoryFile.create("one", BYTES)) {
            assertThatThrownBy(() -> Libc.FTRUNCATE.call(file.descriptor(), 5L))
                    .hasMessageStartingWith("ftruncate(" + file.descriptor() + ", 5): ")
                    .isInstanceOfSatisfying(
                            NativeException.class, e -> assertThat(e.errno()).isEqualTo(NativeException.EPERM));
        }
    }

    @Test
    void aMissingFunctionFailsOnlyWhenCalled() {
        NativeFunction missing = NativeFunction.libc("no_such_call", Failure.NEVER, FunctionDescriptor.ofVoid());
        assertThat(missing.exists()).isFalse();
        assertThatThrownBy(missing::call).isInstanceOf(NativeException.class).hasMessageStartingWith("no_such_call: ");
    }
}
