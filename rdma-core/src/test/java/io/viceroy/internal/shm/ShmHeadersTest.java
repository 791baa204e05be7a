package io.viceroy.internal.shm;

import io.viceroy.testing.CProbe;
import java.nio.file.Path;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

@Tag("lab")
class ShmHeadersTest {
    @Test
    void theBindingsMatchTheHeaders(@TempDir Path scratch) throws Exception {
        // The room for a mutex is a bound, so C repeats it only if it holds.
        String room = "sizeof(pthread_mutex_t) <= %1$d && sizeof(pthread_mutexattr_t) <= %1$d ? %1$d : 0"
                .formatted(Lifeline.BYTES);
        CProbe.including("pthread.h", "linux/futex.h").where("BYTES", room).check(scratch, Lifeline.class);
    }
}
