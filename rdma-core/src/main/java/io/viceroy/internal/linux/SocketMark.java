package io.viceroy.internal.linux;

import static java.lang.foreign.ValueLayout.JAVA_LONG;

import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.reflect.Method;
import java.nio.channels.NetworkChannel;
import org.jspecify.annotations.Nullable;

/**
 * Marks sockets for a host process that forks, as Python does, so that a child can tell which ones to close. The mark is
 * a receive timeout of decades, since a listener passes that on to the sockets that it accepts, Pekko's too. It does
 * nothing unless the host has chosen a mark.
 */
public final class SocketMark {
    private static final long SECONDS = Long.getLong("io.viceroy.socketMark", 0);
    private static final @Nullable Method DESCRIPTOR = SECONDS == 0 ? null : descriptorMethod();

    private SocketMark() {}

    private static Method descriptorMethod() {
        try {
            return Class.forName("sun.nio.ch.SelChImpl").getMethod("getFDVal");
        } catch (ReflectiveOperationException e) {
            throw new LinkageError("this JDK does not tell a socket's descriptor", e);
        }
    }

    /**
     * Takes a socket that no other thread has yet, and also keeps it from the programs that the host executes. It is
     * closed if it cannot be marked.
     */
    public static <T extends NetworkChannel> T marked(T socket) throws IOException {
        if (DESCRIPTOR == null) {
            return socket;
        }
        try (Arena arena = Arena.ofConfined()) {
            int descriptor = (int) DESCRIPTOR.invoke(socket);
            MemorySegment timeval = arena.allocateFrom(JAVA_LONG, SECONDS, 0);
            Libc.SETSOCKOPT.call(descriptor, Libc.SOL_SOCKET, Libc.SO_RCVTIMEO, timeval, (int) timeval.byteSize());
            // The JDK leaves this out, as it closes the descriptors of its own children itself.
            Libc.FCNTL.call(descriptor, Libc.F_SETFD, Libc.FD_CLOEXEC);
            return socket;
        } catch (ReflectiveOperationException | NativeException e) {
            socket.close();
            throw new IOException("cannot mark a socket", e);
        }
    }
}
