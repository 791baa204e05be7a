package io.viceroy.internal.node;

import io.viceroy.internal.memory.allocator.SlabAllocator;
import io.viceroy.internal.net.Sockets;
import io.viceroy.internal.protocol.Codec;
import io.viceroy.internal.protocol.Message;
import io.viceroy.internal.runtime.concurrent.Threads;
import io.viceroy.internal.runtime.failure.Failures;
import io.viceroy.internal.runtime.failure.Faults;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.io.IOException;
import java.nio.channels.Selector;
import java.nio.channels.SocketChannel;
import java.security.GeneralSecurityException;
import java.util.ArrayList;
import java.util.List;
import java.util.UUID;
import java.util.function.Supplier;
import javax.crypto.Mac;
import org.slf4j.LoggerFactory;

/**
 * Uses, while a node starts, what its first link would be the first to use. These parts of the JDK and of Jackson open
 * files or start threads in their class initialisers, and an initialiser that fails once has failed for good.
 */
public final class Preloading {
    /** More than any one initialiser or transport opens at a time. */
    private static final int SPARE_DESCRIPTORS = 16;

    private static volatile boolean hasRun;

    private Preloading() {}

    /** Preloads on a second thread while this one does other slow work, if this is the process's first node. */
    public static <T> T during(Supplier<T> work) {
        if (hasRun) {
            return work.get();
        }
        requireDescriptors();
        Faults.requireHeap();
        // SLF4J warns if two threads race to start it.
        var _ = LoggerFactory.getILoggerFactory();
        Thread preloader = Threads.platform("preloader", Preloading::loadEarly);
        try {
            preloader.start();
        } catch (OutOfMemoryError _) {
            // The node preloads for itself.
        }
        try {
            return work.get();
        } finally {
            // Two threads that initialise the same classes in different orders can deadlock.
            Threads.join(preloader);
        }
    }

    static void run() {
        requireDescriptors();
        Faults.requireHeap();
        load();
        hasRun = true;
    }

    private static void loadEarly() {
        try {
            load();
            // Its probe links the first native functions, which is slow.
            var _ = SlabAllocator.orArenas();
        } catch (ViceroyException _) {
            // The node tries again, and reports the failure.
        }
    }

    private static void load() {
        try {
            Selector.open().close();
            Mac.getInstance("HmacSHA256");
            Codec.decode(Codec.encode(new Message.Heartbeat()));
        } catch (IOException | GeneralSecurityException e) {
            throw Failures.typed(e, Kind.OUT_OF_RESOURCES);
        }
        UUID _ = UUID.randomUUID();
        ProcessHandle _ = ProcessHandle.current();
        Threads.virtual("preloader", () -> Failures.words(new IOException()));
    }

    /** Throws unless the process could open a few more files. */
    static void requireDescriptors() {
        List<SocketChannel> spares = new ArrayList<>();
        try {
            while (spares.size() < SPARE_DESCRIPTORS) {
                spares.add(SocketChannel.open());
            }
        } catch (IOException e) {
            throw new ViceroyException(
                    Kind.OUT_OF_RESOURCES,
                    "this process is short of file descriptors (ulimit -n): " + Failures.words(e),
                    e);
        } finally {
            spares.forEach(Sockets::close);
        }
    }
}
