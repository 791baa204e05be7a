package io.viceroy.file;

import com.fasterxml.jackson.databind.JsonNode;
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
final class ShardIndex {
    // A variant's name stands before the ending, as in model.safetensors.index.fp16.json.
    private static final Pattern NAME = Pattern.compile("(?i)\\.safetensors\\.index(\\.\\w+)?\\.json$");

    private ShardIndex() {}

    static boolean isIndex(Path file) {
        return NAME.matcher(file.toString()).find();
    }

    /** Returns the names of the tensors in each shard. */
    static Map<Path, Set<String>> read(Path index) throws IOException {
        try (InputStream in = Files.newInputStream(index)) {
            return read(in, index);
        }
    }

    static Map<Path, Set<String>> read(InputStream in, Path index) throws IOException {
        JsonNode weights = Json.MAPPER.readTree(in).path("weight_map");
        if (!weights.isObject()) {
            throw new IOException("the index has no weight_map");
        }
        Map<Path, Set<String>> shards = new TreeMap<>();
        for (Map.Entry<String, JsonNode> weight : weights.properties()) {
            Path shard = index.resolveSibling(below(weight.getValue()));
            shards.computeIfAbsent(shard, _ -> new TreeSet<>()).add(weight.getKey());
        }
        return shards;
    }

    /** A downloaded index must not make its reader publish files from elsewhere. */
    private static Path below(JsonNode shard) throws IOException {
        try {
            Path path = Path.of(shard.asText()).normalize();
            if (shard.isTextual() && path.getRoot() == null && !path.startsWith("..")) {
                return path;
            }
        } catch (InvalidPathException e) {
            throw new IOException("the shard " + shard + " is no file name", e);
        }
        throw new IOException("the shard " + shard + " is not a file in the index's folder");
    }
}
