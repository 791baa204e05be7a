package io.viceroy.file;

import io.viceroy.internal.file.SafetensorsHeader;
import io.viceroy.internal.file.Streams;
import io.viceroy.internal.memory.BorrowedSegments;
import io.viceroy.tensor.Tensor;
import io.viceroy.wire.Layout;
import java.io.IOException;
import java.nio.channels.Channels;
import java.nio.channels.FileChannel;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.Map;
import java.util.Objects;

/** Reads safetensors files. */
final class SafetensorsReader {
    private SafetensorsReader() {}

    static Contents scan(Path file) throws IOException {
        SafetensorsHeader header;
        try (FileChannel in = FileChannel.open(file)) {
            header = SafetensorsHeader.read(Channels.newInputStream(in), in.size());
        }
        Map<String, Long> offsets = new HashMap<>();
        long offset = header.dataOffset();
        for (Map.Entry<String, Layout> each : header.layouts().entrySet()) {
            offsets.put(each.getKey(), offset);
            offset += each.getValue().byteSize();
        }
        return new Contents(
                file,
                header.layouts(),
                offsets,
                header.metadata(),
                Map.of(),
                (tensors, _) -> load(file, offsets, tensors));
    }

    private static void load(Path file, Map<String, Long> offsets, Map<String, Tensor> tensors) throws IOException {
        try (FileChannel in = FileChannel.open(file)) {
            for (Map.Entry<String, Tensor> each : tensors.entrySet()) {
                in.position(Objects.requireNonNull(offsets.get(each.getKey())));
                BorrowedSegments.write(each.getValue(), bytes -> Streams.fill(in, bytes));
            }
        }
    }
}
