package io.viceroy.internal.file;

import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.JsonToken;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.InvalidPathException;
import java.nio.file.Path;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.regex.Pattern;

/** Hugging Face's index of a sharded checkpoint, whose {@code weight_map} gives each tensor's file. */
public final class ShardIndex {
    // A variant's name stands before the ending, as in model.safetensors.index.fp16.json, or once did before "index".
    private static final Pattern NAME =
            Pattern.compile("(?i)\\.safetensors(\\.index(\\.[\\w-]+)?|\\.[\\w-]+\\.index)\\.json$");

    private ShardIndex() {}

    public static boolean isIndex(Path file) {
        return NAME.matcher(file.toString()).find();
    }

    /** Returns the names of the tensors in each shard. */
    public static Map<Path, Set<String>> read(Path index) throws IOException {
        try (InputStream in = Files.newInputStream(index)) {
            return read(in, index);
        }
    }

    public static Map<Path, Set<String>> read(InputStream in, Path index) throws IOException {
        Map<Path, Set<String>> shards = new TreeMap<>();
        try (JsonParser parser = Json.MAPPER.createParser(in)) {
            if (parser.nextToken() == JsonToken.START_OBJECT) {
                for (String key = parser.nextFieldName(); key != null; key = parser.nextFieldName()) {
                    if (parser.nextToken() == JsonToken.START_OBJECT && key.equals("weight_map")) {
                        readWeightMap(parser, index, shards);
                    } else {
                        parser.skipChildren();
                    }
                }
                Json.expectEnd(parser);
            }
        }
        if (shards.isEmpty()) {
            throw new IOException("the index has no weight_map, or an empty one");
        }
        return shards;
    }

    /** Returns an index that puts each tensor in the file of the given name. */
    static byte[] encode(Map<String, String> weightMap, long totalBytes) throws IOException {
        ObjectNode root = Json.MAPPER.createObjectNode();
        root.putObject("metadata").put("total_size", totalBytes);
        weightMap.forEach(root.putObject("weight_map")::put);
        return Json.MAPPER.writerWithDefaultPrettyPrinter().writeValueAsBytes(root);
    }

    private static void readWeightMap(JsonParser parser, Path index, Map<Path, Set<String>> shards) throws IOException {
        for (String name = parser.nextFieldName(); name != null; name = parser.nextFieldName()) {
            String shard = parser.nextTextValue();
            if (shard == null) {
                throw new IOException(
                        "the shard of " + FileErrors.quoted(name) + " is not a file in the index's folder");
            }
            shards.computeIfAbsent(beside(index, shard), _ -> new TreeSet<>()).add(name);
        }
    }

    /** Resolves a name that an index gives. A downloaded index must not make its reader publish files from elsewhere. */
    public static Path beside(Path index, String name) throws IOException {
        try {
            Path path = Path.of(name).normalize();
            if (path.getRoot() == null && !path.startsWith("..")) {
                return index.resolveSibling(path);
            }
        } catch (InvalidPathException e) {
            throw new IOException(FileErrors.quoted(name) + " is no file name", e);
        }
        throw new IOException(FileErrors.quoted(name) + " is not a file in the index's folder");
    }
}
