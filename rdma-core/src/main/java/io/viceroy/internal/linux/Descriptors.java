package io.viceroy.internal.linux;

import java.io.UncheckedIOException;

/** Descriptors that a library has opened for its caller. */
public final class Descriptors {
    private Descriptors() {}

    public static void close(int descriptor) {
        try {
            Libc.CLOSE.call(descriptor);
        } catch (NativeException e) {
            throw new UncheckedIOException(e);
        }
    }
}
