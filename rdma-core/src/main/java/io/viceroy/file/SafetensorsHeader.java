package io.viceroy.file;

import static java.nio.ByteOrder.LITTLE_ENDIAN;

import com.fasterxml.jackson.databind.JsonNode;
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

/**
 * The start of a safetensors file: a little-endian 64-bit length, then that much JSON. The tensors follow with no gaps.
 *
 * @param layouts in the order of their bytes
 * @param dataOffset where the first tensor begins in the file
 */
record SafetensorsHeader(Map<String, Layout> layouts, Map<String, String> metadata, long dataOffset) {
    private static final String METADATA = "__metadata__";

    private record Entry(String name, Layout layout, long begin, long end) {}

    /** Reads a header, and checks that its tensors fill the rest of a file of the given size. */
    static SafetensorsHeader read(InputStream in, long fileBytes) throws IOException {
        long jsonBytes = Streams.next(in, Long.BYTES).getLong();
        if (jsonBytes < 2 || jsonBytes > Json.MAX_BYTES) {
            throw new IOException(
                    "not a safetensors file: its header would have " + Long.toUnsignedString(jsonBytes) + " bytes");
        }
        long dataOffset = Long.BYTES + jsonBytes;
        if (dataOffset > fileBytes) {
            throw FileErrors.truncated(dataOffset, fileBytes);
        }
        JsonNode root = Json.MAPPER.readTree(Streams.next(in, (int) jsonBytes).array());
        if (!root.isObject()) {
            throw new IOException("not a safetensors file: its header is no JSON object");
        }
        List<Entry> entries = new ArrayList<>();
        for (Map.Entry<String, JsonNode> property : root.properties()) {
            if (!property.getKey().equals(METADATA)) {
                entries.add(entry(property.getKey(), property.getValue()));
            }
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
        return new SafetensorsHeader(layouts, metadata(root.path(METADATA)), dataOffset);
    }

    /** Returns the header for tensors in the given order, padded so that the first is aligned. */
    static byte[] encode(Map<String, Layout> layouts, Map<String, String> metadata) throws IOException {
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

    private static Entry entry(String name, JsonNode node) throws IOException {
        String dtypeName = node.path("dtype").asText();
        DType dtype = Arrays.stream(DType.values())
                .filter(each -> each.name().equals(dtypeName))
                .findFirst()
                .orElseThrow(() -> bad(name, "'" + dtypeName + "' is not a dtype"));
        long[] offsets = sizes(name, node, "data_offsets");
        Layout layout;
        try {
            layout = Layout.of(dtype, sizes(name, node, "shape"));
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

    private static long[] sizes(String name, JsonNode entry, String field) throws IOException {
        JsonNode list = entry.path(field);
        if (!list.isArray()
                || !list.valueStream()
                        .allMatch(size -> size.isIntegralNumber() && size.canConvertToLong() && size.asLong() >= 0)) {
            throw bad(name, "its " + field + " is not a list of sizes");
        }
        return list.valueStream().mapToLong(JsonNode::asLong).toArray();
    }

    private static Map<String, String> metadata(JsonNode node) throws IOException {
        boolean absent = node.isMissingNode() || node.isNull();
        if (!absent && !(node.isObject() && node.valueStream().allMatch(JsonNode::isTextual))) {
            throw new IOException("its " + METADATA + " is not a map of texts");
        }
        Map<String, String> metadata = new LinkedHashMap<>();
        node.forEachEntry((key, value) -> metadata.put(key, value.asText()));
        return metadata;
    }

    private static IOException bad(String name, String why) {
        return new IOException("the tensor '" + name + "': " + why);
    }
}
