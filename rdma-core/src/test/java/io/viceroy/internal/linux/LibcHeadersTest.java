package io.viceroy.internal.linux;

import io.viceroy.testing.CProbe;
import java.nio.file.Path;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

@Tag("lab")
class LibcHeadersTest {
    @Test
    void theConstantsAreThoseOfTheHeaders(@TempDir Path scratch) throws Exception {
        CProbe.including("dlfcn.h", "errno.h", "fcntl.h", "sys/mman.h", "sys/socket.h", "linux/mman.h")
                .check(scratch, Libc.class, NativeException.class);
    }
}
