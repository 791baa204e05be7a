package io.viceroy.file;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.BasicFileAttributes;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Stream;

/** Finds the tensor files that a path stands for, and scans their headers. */
final class Finder {
    private Finder() {}

    static List<Contents> contentsAt(Path path) throws IOException {
        List<Contents> found = new ArrayList<>();
        for (Path file : Files.isDirectory(path) ? filesIn(path) : List.of(path)) {
            if (ShardIndex.isIndex(file)) {
                found.addAll(shardsOf(file));
            } else {
                found.add(scan(file));
            }
        }
        return found;
    }

    private static List<Path> filesIn(Path folder) throws IOException {
        List<Path> files;
        try (Stream<Path> listing = Files.list(folder)) {
            // Among hidden files are macOS's resource forks, which keep the endings of their originals.
            files = listing.filter(file -> !file.getFileName().toString().startsWith(".") && !Files.isDirectory(file))
                    .sorted()
                    .toList();
        } catch (IOException e) {
            throw FileErrors.of(folder, e);
        } catch (UncheckedIOException e) {
            throw FileErrors.of(folder, new IOException(e.getMessage(), e));
        }
        List<Path> indexes = files.stream().filter(ShardIndex::isIndex).toList();
        List<Path> chosen = !indexes.isEmpty()
                ? indexes
                : files.stream().filter(file -> Format.of(file).isPresent()).toList();
        if (chosen.isEmpty()) {
            throw FileErrors.of(folder, "the folder holds no .safetensors, .npy or .npz file");
        }
        return chosen;
    }

    private static List<Contents> shardsOf(Path index) throws IOException {
        Map<Path, Set<String>> shards;
        try {
            shards = ShardIndex.read(index);
        } catch (IOException e) {
            throw Impostors.explain(index, e);
        }
        List<Contents> found = new ArrayList<>();
        for (Map.Entry<Path, Set<String>> shard : shards.entrySet()) {
            Path file = shard.getKey();
            if (Files.notExists(file)) {
                throw FileErrors.of(file, "this shard is missing, though " + index.getFileName() + " names it");
            }
            Contents contents = scan(file);
            for (String name : shard.getValue()) {
                if (!contents.layouts().containsKey(name)) {
                    throw FileErrors.of(file, "it lacks '%s', which %s puts here".formatted(name, index.getFileName()));
                }
            }
            found.add(contents);
        }
        return found;
    }

    private static Contents scan(Path file) throws IOException {
        try {
            if (!Files.readAttributes(file, BasicFileAttributes.class).isRegularFile()) {
                throw new IOException("not a regular file");
            }
            return Format.of(file)
                    .orElseThrow(() -> new IOException("its name does not end in .safetensors, .npy or .npz"))
                    .scan(file);
        } catch (IOException e) {
            throw Impostors.explain(file, e);
        }
    }
}
