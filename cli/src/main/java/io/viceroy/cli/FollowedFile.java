package io.viceroy.cli;

import io.viceroy.file.TensorWriter;
import io.viceroy.shard.LocalVersion;
import io.viceroy.wire.DType;
import io.viceroy.wire.Layout;
import java.io.Closeable;
import java.io.IOException;
import java.nio.file.Path;
import java.util.Map;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/** A file that each version replaces whole. One thread writes. Any may close it, and no partial file is left after that. */
final class FollowedFile implements Closeable {
    private final Path file;
    private @Nullable TensorWriter latestWriter;
    private boolean closed;

    FollowedFile(Path file) {
        this.file = file;
    }

    /** Fails now for what would fail the first version, which may be hours away. */
    void checkWritable() throws IOException {
        begin(Map.of("probe", Layout.of(DType.U8, 0)), Map.of()).close();
    }

    void replaceWith(LocalVersion version) throws IOException {
        Map<String, Layout> layouts = new TreeMap<>();
        version.sharding().forEach((name, shard) -> layouts.put(name, Layout.of(shard.dtype(), shard.shape())));
        try (TensorWriter writer = begin(layouts, version.metadata())) {
            for (String name : layouts.keySet()) {
                writer.append(name, version.tensor(name));
            }
            writer.commit();
        }
    }

    private synchronized TensorWriter begin(Map<String, Layout> layouts, Map<String, String> metadata)
            throws IOException {
        if (closed) {
            throw new IOException(file + " was not written, as the command is stopping");
        }
        latestWriter = TensorWriter.create(file, layouts, metadata);
        return latestWriter;
    }

    @Override
    public synchronized void close() throws IOException {
        closed = true;
        if (latestWriter != null) {
            latestWriter.close();
        }
    }
}
