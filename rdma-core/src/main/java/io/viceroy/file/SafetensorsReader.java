package io.viceroy.file;

import java.io.IOException;
import java.nio.channels.Channels;
import java.nio.channels.FileChannel;
import java.nio.file.Path;

/** Reads safetensors files. */
final class SafetensorsReader {
    private SafetensorsReader() {}

    static Contents scan(Path file) throws IOException {
        SafetensorsHeader header;
        try (FileChannel in = FileChannel.open(file)) {
            header = SafetensorsHeader.read(Channels.newInputStream(in), in.size());
        }
        return new Contents(file, header.layouts(), header.metadata(), (tensors, _) -> {
            try (FileChannel in = FileChannel.open(file)) {
                in.position(header.dataOffset());
                for (String name : header.layouts().keySet()) {
                    Streams.fill(in, tensors.apply(name).segment());
                }
            }
        });
    }
}
