package io.viceroy.file;

import static io.viceroy.fuzz.Parser.check;
import static java.nio.charset.StandardCharsets.UTF_8;

import io.viceroy.fuzz.Layouts;
import io.viceroy.fuzz.Parser;
import io.viceroy.internal.file.SafetensorsHeader;
import io.viceroy.internal.file.ShardIndex;
import io.viceroy.wire.Layout;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;

/** The headers of tensor files, for the fuzzer. No file is opened. */
public enum FileHeaders implements Parser {
    SAFETENSORS {
        @Override
        public List<byte[]> seeds() throws IOException {
            Map<String, Layout> layouts = new LinkedHashMap<>();
            List<byte[]> seeds = new ArrayList<>();
            for (Layout layout : Layouts.SAMPLES.reversed()) {
                layouts.put("größe." + layouts.size(), layout);
                seeds.add(file(SafetensorsHeader.encode(layouts, Map.of("format", "pt")), byteSize(layouts)));
            }
            return seeds;
        }

        @Override
        public boolean accepts(byte[] input) throws IOException {
            SafetensorsHeader header;
            try {
                header = SafetensorsHeader.read(stream(input), input.length);
            } catch (IOException refusal) {
                return false;
            }
            long dataBytes = byteSize(header.layouts());
            check(header.dataOffset() + dataBytes == input.length, "the tensors fill the file");
            byte[] again = SafetensorsHeader.encode(header.layouts(), header.metadata());
            SafetensorsHeader copy = SafetensorsHeader.read(stream(again), again.length + dataBytes);
            check(copy.layouts().equals(header.layouts()), "the tensors survive a round trip");
            check(copy.metadata().equals(header.metadata()), "the metadata survives a round trip");
            return true;
        }
    },

    /** The JSON alone, given a right length, so that a mutation may change its size. */
    SAFETENSORS_JSON {
        @Override
        public List<byte[]> seeds() {
            return List.of("""
                {"__metadata__":{"a":"b"},"w":{"dtype":"F32","shape":[2,0],"data_offsets":[0,0]}}""".getBytes(UTF_8));
        }

        @Override
        public boolean accepts(byte[] input) throws IOException {
            return SAFETENSORS.accepts(ByteBuffer.allocate(Long.BYTES + input.length)
                    .order(ByteOrder.LITTLE_ENDIAN)
                    .putLong(input.length)
                    .put(input)
                    .array());
        }
    },

    NPY {
        @Override
        public List<byte[]> seeds() throws IOException {
            List<byte[]> seeds = new ArrayList<>();
            for (Layout layout : Layouts.SAMPLES) {
                if (layout.dtype().bits() >= Byte.SIZE) {
                    seeds.add(file(NpyHeader.encode(layout), layout.byteSize()));
                }
            }
            return seeds;
        }

        @Override
        public boolean accepts(byte[] input) throws IOException {
            NpyHeader header;
            try {
                header = NpyHeader.read(stream(input), input.length);
            } catch (IOException refusal) {
                return false;
            }
            Layout layout = header.layout();
            check(header.dataOffset() + layout.byteSize() == input.length, "the array fills the file");
            byte[] again = NpyHeader.encode(layout);
            NpyHeader copy = NpyHeader.read(stream(again), again.length + layout.byteSize());
            check(copy.layout().equals(layout), "the layout survives a round trip");
            return true;
        }
    },

    INDEX {
        @Override
        public List<byte[]> seeds() {
            return List.of("""
                {"metadata": {"total_size": 8}, "weight_map": {"a": "1.safetensors", "b": "x/../y/2.safetensors"}}
                """.getBytes(UTF_8));
        }

        @Override
        public boolean accepts(byte[] input) {
            Path folder = Path.of("models", "tiny");
            Set<Path> shards;
            try {
                shards = ShardIndex.read(stream(input), folder.resolve("model.safetensors.index.json"))
                        .keySet();
            } catch (IOException refusal) {
                return false;
            }
            for (Path shard : shards) {
                check(shard.normalize().startsWith(folder), "a shard is in the index's folder");
            }
            return true;
        }
    };

    private static InputStream stream(byte[] bytes) {
        return new ByteArrayInputStream(bytes);
    }

    private static byte[] file(byte[] header, long dataBytes) {
        return Arrays.copyOf(header, header.length + (int) dataBytes);
    }

    private static long byteSize(Map<String, Layout> layouts) {
        return layouts.values().stream().mapToLong(Layout::byteSize).reduce(0, Math::addExact);
    }
}
