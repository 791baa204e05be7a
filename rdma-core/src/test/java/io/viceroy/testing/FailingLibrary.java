package io.viceroy.testing;

import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.catchThrowable;
import static org.junit.jupiter.api.Assertions.assertDoesNotThrow;

import io.viceroy.internal.linux.NativeFunction;
import io.viceroy.wire.ViceroyException;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.SymbolLookup;
import java.util.ArrayList;
import java.util.List;
import org.assertj.core.api.ThrowableAssert.ThrowingCallable;

/** A double of a native library, which counts its open objects and can be told to fail at any step. */
public record FailingLibrary(String soname) {
    /** Lets so many steps pass and fails the next. Returns how many the last order had to go: below zero, it struck. */
    public long failAfter(long steps) {
        return call("double_fail_after", steps);
    }

    /** Repeats some work with a later step failing each time, until it succeeds. Returns the failures' messages. */
    public List<String> failEachStep(ThrowingCallable work) {
        long openBefore = call("double_open_objects", 0);
        List<String> messages = new ArrayList<>();
        for (int step = 0; ; step++) {
            failAfter(step);
            Throwable failure = catchThrowable(work);
            boolean struck = failAfter(-1) < 0;
            assertThat(call("double_open_objects", 0))
                    .as("open after step %d", step)
                    .isEqualTo(openBefore);
            if (!struck) {
                assertThat(failure).isNull();
                return messages;
            }
            assertThat(failure)
                    .as("step %d", step)
                    .isInstanceOfAny(ViceroyException.class, IOException.class)
                    .hasNoSuppressedExceptions();
            messages.add(failure.getMessage());
        }
    }

    private long call(String name, long argument) {
        NativeFunction function = new NativeFunction(
                SymbolLookup.libraryLookup(soname, Arena.global()),
                name,
                NativeFunction.Failure.NEVER,
                FunctionDescriptor.of(JAVA_LONG, JAVA_LONG));
        return assertDoesNotThrow(() -> function.call(argument));
    }
}
