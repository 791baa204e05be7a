package io.viceroy.internal.file;

import static java.util.Objects.requireNonNull;

import io.viceroy.wire.Layout;
import java.io.IOException;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;

/**
 * Where each tensor of a model lies in the files of a sharded safetensors folder. It follows from the arguments alone, so
 * ranks derive the same one without talking. Immutable.
 */
public final class FolderLayout {
    /** @param file counted from 0 */
    public record Place(int file, long offset) {}

    private final List<byte[]> headers = new ArrayList<>();
    private final Map<String, Place> places = new TreeMap<>();
    private final long totalBytes;

    /** @param fileBytes how many bytes of tensors a file holds at most, unless one tensor alone is larger */
    public FolderLayout(Map<String, Layout> tensors, Map<String, String> metadata, long fileBytes) throws IOException {
        Map<String, String> sortedMetadata = new TreeMap<>(metadata);
        Map<String, Layout> file = new LinkedHashMap<>();
        long bytes = 0;
        for (Map.Entry<String, Layout> each : new TreeMap<>(tensors).entrySet()) {
            if (!file.isEmpty() && bytes + each.getValue().byteSize() > fileBytes) {
                addFile(file, sortedMetadata);
                file.clear();
                bytes = 0;
            }
            file.put(each.getKey(), each.getValue());
            bytes += each.getValue().byteSize();
        }
        addFile(file, sortedMetadata);
        totalBytes = tensors.values().stream().mapToLong(Layout::byteSize).sum();
    }

    private void addFile(Map<String, Layout> tensors, Map<String, String> metadata) throws IOException {
        Map<String, Layout> ordered = SafetensorsHeader.widestFirst(tensors);
        byte[] header = SafetensorsHeader.encode(ordered, metadata);
        long offset = header.length;
        for (Map.Entry<String, Layout> each : ordered.entrySet()) {
            places.put(each.getKey(), new Place(headers.size(), offset));
            offset += each.getValue().byteSize();
        }
        headers.add(header);
    }

    public Place placeOf(String tensor) {
        return requireNonNull(places.get(tensor));
    }

    /** Returns a text that two layouts share only if they have the same files, with the same metadata. */
    public String digest() {
        return Digests.of(headers);
    }

    int fileCount() {
        return headers.size();
    }

    byte[] header(int file) {
        return headers.get(file);
    }

    byte[] index(List<String> fileNames) throws IOException {
        Map<String, String> weightMap = new LinkedHashMap<>();
        places.forEach((tensor, place) -> weightMap.put(tensor, fileNames.get(place.file)));
        return ShardIndex.encode(weightMap, totalBytes);
    }
}
