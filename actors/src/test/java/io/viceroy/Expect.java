package io.viceroy;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assertions.assertThrows;

import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.time.Duration;
import java.util.concurrent.locks.LockSupport;
import java.util.function.BooleanSupplier;
import org.junit.jupiter.api.function.Executable;

final class Expect {
    private Expect() {}

    static ViceroyException failure(Kind kind, String words, Executable call) {
        ViceroyException failure = assertThrows(ViceroyException.class, call);
        assertThat(failure).hasMessageContaining(words);
        assertThat(failure.kind()).as(failure.getMessage()).isEqualTo(kind);
        return failure;
    }

    static void eventually(String what, BooleanSupplier condition) {
        long deadline = System.nanoTime() + Duration.ofSeconds(30).toNanos();
        while (!condition.getAsBoolean()) {
            assertThat(deadline - System.nanoTime()).as("time left for " + what).isPositive();
            LockSupport.parkNanos(5_000_000);
        }
    }
}
