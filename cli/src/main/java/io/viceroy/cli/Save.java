package io.viceroy.cli;

import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.function.BiPredicate;
import java.util.regex.Pattern;
import java.util.stream.Collectors;

/** The files that held a model's tensors at one moment. */
record Save(ModelFiles model, Map<Path, FileStamp> stamps) {
    private static final Pattern NUMBERED_SHARD = Pattern.compile("-\\d+-of-\\d+\\.");

    /** Fails if a file is missing, truncated or broken. */
    static Save of(ModelFiles model) throws IOException {
        return new Save(model, FileStamp.ofAll(model.find()));
    }

    /** Fails if this is only a part of the way from an earlier save to the next. */
    void checkReplaces(Save earlier) throws UnfinishedSave {
        if (earlier.stamps.keySet().containsAll(stamps.keySet())) {
            for (Path file : earlier.stamps.keySet()) {
                if (!stamps.containsKey(file)) {
                    throw new UnfinishedSave(file + " is gone, and no file has taken its place");
                }
            }
        }
        Map<Path, List<Path>> shardsByFolder =
                stamps.keySet().stream().filter(this::isShard).collect(Collectors.groupingBy(FileStamp::folderOf));
        for (Map.Entry<Path, List<Path>> shards : shardsByFolder.entrySet()) {
            long kept = shards.getValue().stream()
                    .filter(file -> earlier.stamps.containsKey(file)
                            && earlier.stamps.get(file).equals(stamps.get(file)))
                    .count();
            if (kept > 0 && kept < shards.getValue().size()) {
                throw new UnfinishedSave("only some of the shards in " + shards.getKey() + " have been replaced");
            }
        }
    }

    private boolean isShard(Path file) {
        String name = String.valueOf(file.getFileName()).toLowerCase(Locale.ROOT);
        return name.endsWith(".safetensors")
                && (!model.paths().contains(file)
                        || NUMBERED_SHARD.matcher(name).find());
    }

    /** Fails unless the paths still stand for these very files. */
    void checkCurrent() throws IOException {
        if (!equals(of(model))) {
            throw changed();
        }
    }

    /** Fails if a mapping of these files may have changed. Renaming another file over one does not change it. */
    void checkUnchangedInPlace() throws UnfinishedSave {
        if (anyFile(FileStamp::isChangedInPlace)) {
            throw changed();
        }
    }

    boolean isWrittenTo() {
        return anyFile(FileStamp::isWrittenTo);
    }

    UnfinishedSave changed() {
        return new UnfinishedSave(model + " changed while it was read");
    }

    private boolean anyFile(BiPredicate<FileStamp, FileStamp> thenAndNow) {
        return stamps.entrySet().stream()
                .anyMatch(each -> FileStamp.of(each.getKey())
                        .filter(now -> thenAndNow.test(each.getValue(), now))
                        .isPresent());
    }
}
