package io.viceroy.internal.mesh.classes;

import io.viceroy.Viceroy;
import io.viceroy.internal.mesh.protocol.Order;
import io.viceroy.internal.runtime.failure.Failures;
import io.viceroy.shard.Follower;
import io.viceroy.shard.LocalVersion;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.foreign.MemorySegment;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Comparator;
import java.util.concurrent.atomic.AtomicReference;
import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Loads a worker's own classes, and after those the ones that its present controller has shipped. Thread-safe. */
public final class ShippedClasses extends URLClassLoader {
    private static final Logger log = LoggerFactory.getLogger(ShippedClasses.class);

    static {
        registerAsParallelCapable();
    }

    private final AtomicReference<@Nullable Follower> relay = new AtomicReference<>();
    private final Lock fetching = new ReentrantLock();
    private final Consumer<Path> onFolder;
    private volatile boolean hasFetched;
    private @Nullable Path folder;
    private boolean closed;

    /** @param onFolder hears of the temporary folder that the files go into, which only {@link #close} removes */
    public ShippedClasses(ClassLoader own, Consumer<Path> onFolder) {
        super(new URL[0], own);
        this.onFolder = onFolder;
    }

    /** Returns whether a fetch may bring a class that is missing. */
    public boolean lacks(String className) {
        return !hasFetched && getResource(className.replace('.', '/') + ".class") == null;
    }

    /** Blocks. The node goes on relaying the archive to other workers until {@link #stopRelaying}. */
    public void fetch(Viceroy node, Order.FetchClasses source, Duration limit) throws IOException {
        fetching.lock();
        try {
            if (hasFetched) {
                return;
            }
            Follower follower = Follower.of(node, source.set(), source.node()).start();
            try (LocalVersion version = follower.latest(limit)) {
                MemorySegment archive = version.tensor(ClassPublisher.TENSOR).segment();
                if (!ArchiveSeal.sha256(archive).equals(source.sha256())) {
                    throw new IOException("what arrived is not what the controller has published");
                }
                install(archive, source.key());
                relay.set(follower);
                hasFetched = true;
            } finally {
                if (!hasFetched) {
                    follower.close();
                }
            }
        } finally {
            fetching.unlock();
        }
    }

    private synchronized void install(MemorySegment archive, byte[] key) throws IOException {
        if (closed) {
            throw new IOException("the worker is leaving its controller");
        }
        deleteFolder();
        Path root = Files.createTempDirectory("viceroy-classes").toRealPath();
        folder = root;
        onFolder.accept(root);
        Path zip = root.resolve("archive.zip");
        ArchiveSeal.decrypt(archive, key, zip);
        for (Path entry : ClassPathArchive.unpack(zip, root)) {
            addURL(entry.toUri().toURL());
        }
        Files.delete(zip);
    }

    /** Frees the archive's memory, without waiting for that. */
    public void stopRelaying() {
        Follower follower = relay.getAndSet(null);
        if (follower != null) {
            Thread.startVirtualThread(follower::close);
        }
    }

    @Override
    public synchronized void close() {
        closed = true;
        stopRelaying();
        try {
            super.close();
            deleteFolder();
        } catch (IOException | UncheckedIOException e) {
            log.warn("The controller's classes stay in {}: {}", folder, Failures.words(e));
        }
    }

    private void deleteFolder() throws IOException {
        if (folder != null) {
            try (Stream<Path> files = Files.walk(folder)) {
                for (Path file : files.sorted(Comparator.reverseOrder()).toList()) {
                    Files.delete(file);
                }
            }
            folder = null;
        }
    }
}
