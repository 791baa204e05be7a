package io.viceroy.cli;

import io.viceroy.internal.runtime.failure.Failures;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
import java.util.Collection;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** The files that held a model's tensors at one moment. */
record Save(ModelFiles model, Map<Path, FileStamp> stamps) {
    private static final Pattern NUMBERED_SHARD = Pattern.compile("-\\d+-of-\\d+\\.");

    /** Long enough for a writer to replace one more shard. */
    private static final Duration MAX_SETTLING = Duration.ofMinutes(1);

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
        for (List<Path> shards : shardsByFolder()) {
            List<Path> kept = shards.stream()
                    .filter(file -> stampOf(file).equals(earlier.stamps.get(file)))
                    .toList();
            if (!kept.isEmpty() && kept.size() < shards.size()) {
                throw new UnfinishedSave(
                        "only some of the shards have been replaced, and %s has not. If the save is whole, touch all its shards"
                                .formatted(kept.getFirst()));
            }
        }
    }

    /**
     * Fails while this may be the end of one save under the start of the next. Shards do not say which save they belong to,
     * but such a mix is out of the order in which writers go, and its writer replaces another shard before long.
     *
     * @param earlier the last whole save, if there is one
     */
    void checkSettled(@Nullable Save earlier, Instant now) throws UnfinishedSave {
        for (List<Path> shards : shardsByFolder()) {
            List<Instant> byName = shards.stream()
                    .map(file -> stampOf(file).changed().toInstant())
                    .toList();
            List<Instant> byTime = byName.stream().sorted().toList();
            if (byName.equals(byTime)
                    || (earlier != null && shards.stream().noneMatch(file -> replaces(earlier, file)))) {
                continue;
            }
            Duration wait = Collections.min(List.of(longestPause(byTime).multipliedBy(2), MAX_SETTLING));
            // The clock of a file server may be far ahead of this host's.
            if (Duration.between(byTime.getLast(), now).abs().compareTo(wait) < 0) {
                throw new UnfinishedSave(
                        "the shards in %s were not written in order, and may be of two saves: they count once they have not changed for %s"
                                .formatted(Folders.of(shards.getFirst()), Failures.words(wait)));
            }
        }
    }

    private static Duration longestPause(List<Instant> times) {
        return IntStream.range(1, times.size())
                .mapToObj(next -> Duration.between(times.get(next - 1), times.get(next)))
                .max(Comparator.naturalOrder())
                .orElseThrow();
    }

    /** Returns whether an earlier save had a file of this name in this very folder. */
    private boolean replaces(Save earlier, Path file) {
        FileStamp old = earlier.stamps.get(file);
        return old != null && Objects.equals(old.folder(), stampOf(file).folder());
    }

    private FileStamp stampOf(Path file) {
        return Objects.requireNonNull(stamps.get(file));
    }

    /** Each list is sorted by name. */
    private Collection<List<Path>> shardsByFolder() {
        return stamps.keySet().stream()
                .filter(this::isShard)
                .sorted()
                .collect(Collectors.groupingBy(Folders::of))
                .values();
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
        for (Path file : stamps.keySet()) {
            if (FileStamp.of(file).filter(stampOf(file)::isChangedInPlace).isPresent()) {
                throw changed();
            }
        }
    }

    UnfinishedSave changed() {
        return new UnfinishedSave(model + " changed while it was read");
    }
}
