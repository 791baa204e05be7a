package io.viceroy.file;

import io.viceroy.internal.file.FileErrors;
import io.viceroy.internal.file.ShardIndex;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.Objects;
import java.util.TreeMap;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * The safetensors files that were saved under one name, such as {@code model} or {@code model.fp16}: a single file, an
 * index, numbered shards, or several of these if the folder was saved to more than once.
 */
final class WeightFiles {
    // Hugging Face has put the variant in two places over time, in the names of both shards and indexes.
    private static final Pattern SHARD = Pattern.compile(
            "(?is)(?<name>.*)-(?<number>\\d{1,9})-of-(?<count>\\d{1,9})(?<variant>\\.[\\w-]+)?\\.safetensors");
    private static final Pattern INDEX =
            Pattern.compile("(?is)(?<name>.*)\\.safetensors(?:\\.index)?(?<variant>\\.[\\w-]+)??(?:\\.index)?\\.json");

    private final String name;
    private @Nullable Path single;
    private @Nullable Path index;
    private final Map<Integer, NavigableMap<Integer, Path>> shardsByCount = new TreeMap<>();

    private WeightFiles(String name) {
        this.name = name;
    }

    /** Groups the safetensors files and indexes among some files of one folder. */
    static Map<String, WeightFiles> byName(List<Path> files) {
        Map<String, WeightFiles> groups = new TreeMap<>();
        for (Path file : files) {
            String fileName = file.getFileName().toString();
            Matcher shard = SHARD.matcher(fileName);
            Matcher index = INDEX.matcher(fileName);
            if (shard.matches()) {
                groups.computeIfAbsent(nameIn(shard), WeightFiles::new)
                        .shardsByCount
                        .computeIfAbsent(Integer.valueOf(shard.group("count")), _ -> new TreeMap<>())
                        .put(Integer.valueOf(shard.group("number")), file);
            } else if (ShardIndex.isIndex(file) && index.matches()) {
                groups.computeIfAbsent(nameIn(index), WeightFiles::new).index = file;
            } else {
                Format.SAFETENSORS
                        .stem(fileName)
                        .ifPresent(name -> groups.computeIfAbsent(name, WeightFiles::new).single = file);
            }
        }
        return groups;
    }

    private static String nameIn(Matcher fileName) {
        return fileName.group("name") + Objects.requireNonNullElse(fileName.group("variant"), "");
    }

    String name() {
        return name;
    }

    boolean hasIndex() {
        return index != null;
    }

    /** Returns the single file, the index or all the shards. */
    List<Path> choose() throws IOException {
        // transformers looks for its single file first, and diffusers for its index.
        boolean singleFirst = name.equals("model") || name.startsWith("model.");
        if (single != null && (singleFirst || index == null)) {
            return List.of(single);
        }
        return index != null ? List.of(index) : allShards();
    }

    private List<Path> allShards() throws IOException {
        List<Path> firsts = shardsByCount.values().stream()
                .map(shards -> shards.firstEntry().getValue())
                .toList();
        if (firsts.size() > 1) {
            throw FileErrors.of(
                    firsts.getFirst(),
                    "%s is a shard of another save, and no index says which save counts: remove the older one"
                            .formatted(firsts.getLast().getFileName()));
        }
        Map.Entry<Integer, NavigableMap<Integer, Path>> save =
                shardsByCount.entrySet().iterator().next();
        NavigableMap<Integer, Path> shards = save.getValue();
        int first = Math.min(shards.firstKey(), 1);
        for (int number = first; number < first + save.getKey(); number++) {
            if (!shards.containsKey(number)) {
                throw FileErrors.of(
                        firsts.getFirst(), "shard %d of %d is missing beside it".formatted(number, save.getKey()));
            }
        }
        return List.copyOf(shards.values());
    }
}
