package io.viceroy.shard;

import io.viceroy.internal.file.FolderLayout;
import io.viceroy.internal.file.PendingSave;
import io.viceroy.internal.shape.Parts;
import io.viceroy.tensor.Tensor;
import io.viceroy.wire.Shaped;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.List;
import java.util.Set;
import java.util.function.BiConsumer;
import java.util.stream.Stream;

/** Writes one rank's boxes at their offsets in the files of a save, through a buffer. */
final class PartWriter<T extends Shaped<T>> {
    private final Holding<T> source;
    private final BiConsumer<T, Tensor> read;
    private final Tensor buffer;
    private final FolderLayout layout;
    private final PendingSave save;

    /** @param read copies a view of the source into a tensor of the same dtype and shape */
    PartWriter(Holding<T> source, BiConsumer<T, Tensor> read, Tensor buffer, FolderLayout layout, PendingSave save) {
        this.source = source;
        this.read = read;
        this.buffer = buffer;
        this.layout = layout;
        this.save = save;
    }

    /** Writes the boxes of the given global tensors, but for the groups that a replica has claimed. */
    void write(Set<String> saved) throws IOException {
        Sharding sharding = source.sharding();
        for (Sharding.Group group : sharding.groups()) {
            Shard box = group.shard();
            List<String> tensors = sharding.tensorsOf(group).stream()
                    .filter(saved::contains)
                    .distinct()
                    .sorted()
                    .toList();
            if (!box.isEmpty()
                    && !tensors.isEmpty()
                    && save.claim(Stream.concat(Stream.of(box.toString()), tensors.stream())
                            .toList())) {
                BoxRuns runs = new BoxRuns(box);
                for (String tensor : tensors) {
                    writeBox(source.tensors().apply(sharding.localNameOf(tensor, box)), runs, layout.placeOf(tensor));
                }
            }
        }
    }

    private void writeBox(T box, BoxRuns runs, FolderLayout.Place place) throws IOException {
        long position = 0;
        for (T part : Parts.of(box, buffer.byteSize())) {
            Tensor filled = buffer.bytes(0, part.byteSize());
            read.accept(part, filled.reshape(part.dtype(), part.shape()));
            ByteBuffer bytes = filled.byteBuffer();
            for (int from = 0; from < bytes.limit(); ) {
                int length = (int) Math.min(bytes.limit() - from, runs.runFrom(position));
                save.write(place.file(), place.offset() + runs.offsetOf(position), bytes.slice(from, length));
                from += length;
                position += length;
            }
        }
    }
}
