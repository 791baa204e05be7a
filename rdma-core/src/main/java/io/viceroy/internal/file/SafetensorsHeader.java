package io.viceroy.internal.file;

import static java.nio.ByteOrder.LITTLE_ENDIAN;

import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.JsonToken;
import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import io.viceroy.wire.DType;
import io.viceroy.wire.Layout;
import io.viceroy.wire.ViceroyException;
import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.stream.LongStream;

/**
 * The start of a safetensors file: a little-endian 64-bit length, then that much JSON. The tensors follow with no gaps.
 *
 * @param layouts in the order of their bytes
 * @param dataOffset where the first tensor begins in the file
 */
public record SafetensorsHeader(Map<String, Layout> layouts, Map<String, String> metadata, long dataOffset) {
    private static final String METADATA = "__metadata__";

    /** More than any shape has, so that a list without end is refused early. */
    private static final int MAX_SIZES = 1024;

    private record Entry(String name, Layout layout, long begin, long end) {}

    /** Reads a header, and checks that its tensors fill the rest of a file of the given size. */
    public static SafetensorsHeader read(InputStream in, long fileBytes) throws IOException {
        long jsonBytes = Streams.next(in, Long.BYTES).getLong();
        if (jsonBytes < 2 || jsonBytes > Json.MAX_BYTES) {
            throw new IOException(
                    "not a safetensors file: its header would have " + Long.toUnsignedString(jsonBytes) + " bytes");
        }
        long dataOffset = Long.BYTES + jsonBytes;
        if (dataOffset > fileBytes) {
            throw FileErrors.truncated(dataOffset, fileBytes);
        }
        List<Entry> entries = new ArrayList<>();
        Map<String, String> metadata = new LinkedHashMap<>();
        try (JsonParser parser =
                Json.MAPPER.createParser(Streams.next(in, (int) jsonBytes).array())) {
            if (parser.nextToken() != JsonToken.START_OBJECT) {
                throw new IOException("not a safetensors file: its header is no JSON object");
            }
            for (String name = parser.nextFieldName(); name != null; name = parser.nextFieldName()) {
                if (name.equals(METADATA)) {
                    readMetadata(parser, metadata);
                } else {
                    entries.add(readEntry(parser, name));
                }
            }
            Json.expectEnd(parser);
        }
        entries.sort(Comparator.comparingLong(Entry::begin).thenComparingLong(Entry::end));
        Map<String, Layout> layouts = new LinkedHashMap<>();
        long end = 0;
        for (Entry entry : entries) {
            if (entry.begin != end) {
                throw bad(entry.name, "it begins at byte %d of the data, not at %d".formatted(entry.begin, end));
            }
            end = entry.end;
            layouts.put(entry.name, entry.layout);
        }
        Streams.checkSize(dataOffset, end, fileBytes);
        return new SafetensorsHeader(layouts, metadata, dataOffset);
    }

    /** The format allows no padding between tensors, so only this order aligns each for those who map the file. */
    public static Map<String, Layout> widestFirst(Map<String, Layout> layouts) {
        Map<String, Layout> ordered = new LinkedHashMap<>();
        layouts.entrySet().stream()
                .sorted(Comparator.comparingInt(each -> -each.getValue().dtype().bits()))
                .forEachOrdered(each -> ordered.put(each.getKey(), each.getValue()));
        return ordered;
    }

    /** Returns the header for tensors in the given order, padded so that the first is aligned. */
    public static byte[] encode(Map<String, Layout> layouts, Map<String, String> metadata) throws IOException {
        if (layouts.containsKey(METADATA)) {
            throw bad(METADATA, "safetensors keeps that name for itself");
        }
        ObjectNode root = Json.MAPPER.createObjectNode();
        if (!metadata.isEmpty()) {
            ObjectNode values = root.putObject(METADATA);
            metadata.forEach((key, value) -> values.put(key, Objects.requireNonNull(value, key)));
        }
        long end = 0;
        for (Map.Entry<String, Layout> each : layouts.entrySet()) {
            Layout layout = each.getValue();
            ObjectNode entry =
                    root.putObject(each.getKey()).put("dtype", layout.dtype().name());
            ArrayNode shape = entry.putArray("shape");
            Arrays.stream(layout.shape()).forEach(shape::add);
            entry.putArray("data_offsets").add(end).add(end + layout.byteSize());
            end += layout.byteSize();
        }
        byte[] json = Json.MAPPER.writeValueAsBytes(root);
        int padded = Math.ceilDiv(json.length, Long.BYTES) * Long.BYTES;
        if (padded > Json.MAX_BYTES) {
            throw new IOException("a header of " + padded + " bytes is more than safetensors allows");
        }
        byte[] header = new byte[Long.BYTES + padded];
        Arrays.fill(header, (byte) ' ');
        ByteBuffer.wrap(header).order(LITTLE_ENDIAN).putLong(padded).put(json);
        return header;
    }

    private static Entry readEntry(JsonParser parser, String name) throws IOException {
        if (parser.nextToken() != JsonToken.START_OBJECT) {
            throw bad(name, "it is not described by a JSON object");
        }
        DType dtype = null;
        long[] shape = null;
        long[] offsets = null;
        for (String field = parser.nextFieldName(); field != null; field = parser.nextFieldName()) {
            parser.nextToken();
            switch (field) {
                case "dtype" -> dtype = dtype(name, parser.getText());
                case "shape" -> shape = readSizes(parser, name, field);
                case "data_offsets" -> offsets = readSizes(parser, name, field);
                default -> parser.skipChildren();
            }
        }
        if (dtype == null) {
            throw bad(name, "it has no dtype");
        }
        if (shape == null || offsets == null) {
            throw notSizes(name, shape == null ? "shape" : "data_offsets");
        }
        return entry(name, dtype, shape, offsets);
    }

    private static Entry entry(String name, DType dtype, long[] shape, long[] offsets) throws IOException {
        Layout layout;
        try {
            layout = Layout.of(dtype, shape);
        } catch (ViceroyException e) {
            throw bad(name, e.reason());
        }
        if (offsets.length != 2 || offsets[1] - offsets[0] != layout.byteSize()) {
            throw bad(
                    name,
                    "%s has %d bytes, but its data_offsets are %s"
                            .formatted(layout, layout.byteSize(), Arrays.toString(offsets)));
        }
        return new Entry(name, layout, offsets[0], offsets[1]);
    }

    private static DType dtype(String name, String text) throws IOException {
        try {
            return DType.valueOf(text);
        } catch (IllegalArgumentException _) {
            throw bad(name, FileErrors.quoted(text) + " is not a dtype");
        }
    }

    private static long[] readSizes(JsonParser parser, String name, String field) throws IOException {
        if (!parser.hasToken(JsonToken.START_ARRAY)) {
            throw notSizes(name, field);
        }
        LongStream.Builder sizes = LongStream.builder();
        for (int count = 0; parser.nextToken() != JsonToken.END_ARRAY; count++) {
            if (count == MAX_SIZES) {
                throw bad(name, "its " + field + " has more than " + MAX_SIZES + " numbers");
            }
            if (!parser.hasToken(JsonToken.VALUE_NUMBER_INT)
                    || parser.getNumberType() == JsonParser.NumberType.BIG_INTEGER
                    || parser.getLongValue() < 0) {
                throw notSizes(name, field);
            }
            sizes.add(parser.getLongValue());
        }
        return sizes.build().toArray();
    }

    private static void readMetadata(JsonParser parser, Map<String, String> metadata) throws IOException {
        if (parser.nextToken() == JsonToken.VALUE_NULL) {
            return;
        }
        if (!parser.hasToken(JsonToken.START_OBJECT)) {
            throw new IOException("its " + METADATA + " is not a map of texts");
        }
        for (String key = parser.nextFieldName(); key != null; key = parser.nextFieldName()) {
            String value = parser.nextTextValue();
            if (value == null) {
                throw new IOException("the value of " + FileErrors.quoted(key) + " in its " + METADATA + " is no text");
            }
            metadata.put(key, value);
        }
    }

    private static IOException notSizes(String name, String field) {
        return bad(name, "its " + field + " is not a list of sizes");
    }

    private static IOException bad(String name, String why) {
        return new IOException("the tensor " + FileErrors.quoted(name) + ": " + why);
    }
}
