package io.viceroy.internal.mesh.classes;

import io.viceroy.Draft;
import io.viceroy.Versions;
import io.viceroy.Viceroy;
import io.viceroy.internal.mesh.protocol.Order;
import io.viceroy.internal.runtime.failure.Failures;
import io.viceroy.wire.DType;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.UUID;
import org.jspecify.annotations.Nullable;

/** Publishes the controller's class path as a versioned set, once a worker needs it. Thread-safe. */
public final class ClassPublisher {
    static final String TENSOR = "archive";

    private final Viceroy node;
    private final ClassLoader loader;
    private Order.@Nullable FetchClasses published;

    public ClassPublisher(Viceroy node, ClassLoader loader) {
        this.node = node;
        this.loader = loader;
    }

    /** Returns the order that has a worker fetch the class path. The set lasts as long as the node. */
    public synchronized Order.FetchClasses publish() {
        if (published == null) {
            try {
                Path archive = Files.createTempFile("viceroy-classes", ".zip");
                try {
                    ClassPathArchive.write(ClassPathArchive.entriesOf(loader), archive);
                    published = publish(archive);
                } finally {
                    Files.delete(archive);
                }
            } catch (IOException e) {
                throw new ViceroyException(
                        Kind.MISUSE,
                        "the controller's class path cannot be shipped, so give the workers a --class-path: "
                                + Failures.words(e),
                        e);
            }
        }
        return published;
    }

    Order.FetchClasses publish(Path archive) throws IOException {
        try (Arena arena = Arena.ofConfined();
                FileChannel file = FileChannel.open(archive)) {
            MemorySegment bytes = file.map(FileChannel.MapMode.READ_ONLY, 0, file.size(), arena);
            // Several controllers may report to one directory.
            Versions set = node.versions("classes-" + UUID.randomUUID())
                    .tensor(TENSOR, DType.U8, bytes.byteSize())
                    .slots(1)
                    .open();
            try (Draft draft = set.begin()) {
                MemorySegment sealed = draft.tensor(TENSOR).segment();
                byte[] key = ArchiveSeal.encrypt(bytes, sealed);
                String sha256 = ArchiveSeal.sha256(sealed);
                draft.commit();
                return new Order.FetchClasses(set.name(), node.address().orElseThrow(), sha256, key);
            }
        }
    }
}
