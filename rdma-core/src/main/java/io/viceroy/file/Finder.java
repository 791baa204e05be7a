package io.viceroy.file;

import io.viceroy.internal.file.FileErrors;
import io.viceroy.internal.file.ShardIndex;
import io.viceroy.internal.text.Printable;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.BasicFileAttributes;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** Finds the tensor files that some paths stand for, scans their headers, and keeps account of what it passes over. */
final class Finder {
    /** A file to load, and what goes before its tensors' names. */
    record Found(Contents contents, String prefix) {}

    private final @Nullable String variant;
    private final List<Found> found = new ArrayList<>();
    private final Map<Path, String> passedOver = new LinkedHashMap<>();
    private final Set<Path> used = new HashSet<>();
    private boolean hasVariant;

    Finder(@Nullable String variant, List<Path> paths) throws IOException {
        this.variant = variant;
        for (Path path : paths) {
            if (Files.isDirectory(path)) {
                addFolder(path);
            } else {
                addFile(path, "");
            }
        }
        if (variant != null && !hasVariant) {
            throw new IOException(
                    Printable.of("no folder among %s holds a model of the variant '%s'".formatted(paths, variant)));
        }
    }

    List<Found> found() {
        return found;
    }

    /** Returns the reason for each file and member that is not read. */
    Map<String, String> skipped() {
        Map<String, String> skipped = new LinkedHashMap<>();
        passedOver.forEach((file, reason) -> {
            if (!used.contains(file.toAbsolutePath().normalize())) {
                skipped.put(file.toString(), reason);
            }
        });
        for (Found each : found) {
            Contents contents = each.contents;
            contents.skipped().forEach((name, reason) -> skipped.put("'" + name + "' in " + contents.file(), reason));
            if (contents.layouts().isEmpty()) {
                skipped.put(contents.file().toString(), "it holds no tensor");
            }
        }
        return skipped;
    }

    private void addFolder(Path path) throws IOException {
        ModelFolder folder = new ModelFolder(path, variant);
        Map<Path, String> others = new LinkedHashMap<>(folder.others());
        int foundBefore = found.size();
        for (ModelFolder.Choice choice : folder.chosen()) {
            try {
                addFile(choice.file(), choice.prefix());
            } catch (IOException e) {
                if (!(e.getCause() instanceof NotATensorException cause)) {
                    throw e;
                }
                others.put(choice.file(), FileErrors.words(cause));
            }
        }
        if (found.size() == foundBefore) {
            throw FileErrors.of(
                    path,
                    others.isEmpty()
                            ? "the folder holds no .safetensors, .npy or .npz file"
                            : "the folder holds no tensor file to read. Skipped: " + FileErrors.firstOf(others));
        }
        passedOver.putAll(others);
        hasVariant |= folder.hasVariant();
    }

    private void addFile(Path file, String prefix) throws IOException {
        for (Contents contents : ShardIndex.isIndex(file) ? shardsOf(file) : List.of(scan(file))) {
            found.add(new Found(contents, prefix));
            used.add(contents.file().toAbsolutePath().normalize());
        }
        used.add(file.toAbsolutePath().normalize());
    }

    private static List<Contents> shardsOf(Path index) throws IOException {
        Map<Path, Set<String>> shards = parse(index, ShardIndex::read);
        Map<String, Path> homes = new HashMap<>();
        shards.forEach((file, names) -> names.forEach(name -> homes.put(name, file)));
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
            Map<String, String> copies = new LinkedHashMap<>();
            for (String name : contents.layouts().keySet()) {
                Path home = homes.getOrDefault(name, file);
                if (!home.equals(file)) {
                    copies.put(name, index.getFileName() + " takes it from " + home.getFileName());
                }
            }
            found.add(contents.without(copies));
        }
        return found;
    }

    private static Contents scan(Path file) throws IOException {
        return parse(file, _ -> {
            if (!Files.readAttributes(file, BasicFileAttributes.class).isRegularFile()) {
                throw new IOException("not a regular file");
            }
            return Format.of(file)
                    .orElseThrow(() -> new IOException("its name does not end in .safetensors, .npy or .npz"))
                    .scan(file);
        });
    }

    private interface Parser<T> {
        T parse(Path file) throws IOException;
    }

    private static <T> T parse(Path file, Parser<T> parser) throws IOException {
        try {
            return parser.parse(file);
        } catch (IOException e) {
            throw WrongFileHints.explain(file, e);
        } catch (OutOfMemoryError _) {
            // All that the parser allocated is garbage by now, so the program can go on.
            throw FileErrors.of(
                    file,
                    "its header does not fit in the Java heap of %d MiB: raise -Xmx"
                            .formatted(Runtime.getRuntime().maxMemory() >> 20));
        }
    }
}
