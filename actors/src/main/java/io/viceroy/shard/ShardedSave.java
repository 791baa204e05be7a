package io.viceroy.shard;

import static io.viceroy.internal.runtime.failure.Failures.misuse;
import static java.util.Objects.requireNonNull;

import com.fasterxml.jackson.databind.ObjectMapper;
import io.viceroy.RemoteVersions;
import io.viceroy.Snapshot;
import io.viceroy.Viceroy;
import io.viceroy.internal.file.FileErrors;
import io.viceroy.internal.file.FolderLayout;
import io.viceroy.internal.file.PendingSave;
import io.viceroy.tensor.Tensor;
import io.viceroy.wire.Layout;
import io.viceroy.wire.Shaped;
import io.viceroy.wire.ViceroyException;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.BiConsumer;
import org.jspecify.annotations.Nullable;

/**
 * One save of a model to a sharded safetensors folder, which all ranks can reach. Each rank writes its part, and waits for
 * no other. The rank that finishes last makes the save the folder's model, in place of any earlier one. Until then, and
 * if any rank fails, the folder's model is the earlier one. Immutable.
 *
 * {@snippet :
 * ShardedSave.to(folder, model, launchId + "/" + step).write(rank, ranks, weights, step);
 * }
 */
public final class ShardedSave {
    /** How large the files and the buffer are at most. */
    record Sizes(long fileBytes, long bufferBytes) {
        static final Sizes DEFAULT = new Sizes(5_000_000_000L, 8 << 20);
    }

    /** What a rank has written, and what it took the save to be. */
    record Report(int ranks, String version, String layout, Sharding sharding) {}

    private static final ObjectMapper JSON = new ObjectMapper();

    private final Path folder;
    private final Sharding model;
    private final String id;
    private final Map<String, String> metadata;
    private final Sizes sizes;

    private ShardedSave(Path folder, Sharding model, String id, Map<String, String> metadata, Sizes sizes) {
        this.folder = folder;
        this.model = model;
        this.id = id;
        this.metadata = metadata;
        this.sizes = sizes;
    }

    /**
     * Describes a save. Every rank gives the same arguments.
     *
     * @param model its global tensors are saved, each in whole. The ranks' other tensors are left out
     * @param id tells this save's parts from those of any other. It must be new for each attempt, also after a restart
     */
    public static ShardedSave to(Path folder, Sharding model, String id) {
        if (requireNonNull(model, "model").names().isEmpty()) {
            throw misuse("the model has no tensor to save");
        }
        return new ShardedSave(
                requireNonNull(folder, "folder"),
                Sharding.wholeOf(List.of(model)),
                requireNonNull(id, "id"),
                Map.of(),
                Sizes.DEFAULT);
    }

    /** Returns this save with the given metadata for its files. Their {@code format} is {@code pt}, unless this has another. */
    public ShardedSave withMetadata(Map<String, String> metadata) {
        return new ShardedSave(folder, model, id, Map.copyOf(requireNonNull(metadata, "metadata")), sizes);
    }

    ShardedSave withSizes(Sizes other) {
        return new ShardedSave(folder, model, id, metadata, other);
    }

    /**
     * Writes one rank's shards, which must not change meanwhile.
     *
     * @param rank from 0 to {@code ranks - 1}. Each of them must write, even a replica
     * @return whether this rank finished last, and so has committed the save
     * @throws ViceroyException of the kind {@code MISUSE} if the shards do not fit the model, or this rank has begun a save
     *     with this id that was never committed, or a rank that has finished gave another count of ranks. The last rank also
     *     throws it if the ranks disagree or leave a gap
     */
    public boolean write(int rank, int ranks, LocalShards shards) throws IOException {
        requireNonNull(shards, "shards");
        return write(rank, ranks, shards.node(), shards.holding(), (part, buffer) -> buffer.copyFrom(part), null);
    }

    /**
     * The same for a version that this rank has committed, whose number goes into the files' metadata. The rank
     * reads the version as any reader would, so another thread may go on publishing.
     *
     * @throws ViceroyException also as {@link RemoteVersions#at(long)} does, and {@code OVERTAKEN} if the save has held up a
     *     newer version for longer than the patience
     */
    public boolean write(int rank, int ranks, ShardedVersions versions, long number) throws IOException {
        Viceroy node = requireNonNull(versions, "versions").node();
        RemoteVersions own = node.peer(node.address().orElseThrow()).versions(versions.name());
        try (Snapshot snapshot = own.at(number)) {
            return write(rank, ranks, node, ShardedVersions.holding(own, versions.sharding()), snapshot::read, number);
        }
    }

    private <T extends Shaped<T>> boolean write(
            int rank, int ranks, Viceroy node, Holding<T> source, BiConsumer<T, Tensor> read, @Nullable Long version)
            throws IOException {
        if (rank < 0 || rank >= ranks) {
            throw misuse("there is no rank %d among %d: they are numbered from 0".formatted(rank, ranks));
        }
        checkFits(source.sharding());
        try (Tensor buffer = node.allocate(sizes.bufferBytes)) {
            FolderLayout layout = layout(version);
            try (PendingSave save = PendingSave.begin(folder, id, layout, rank)) {
                new PartWriter<>(source, read, buffer, layout, save).write(model.names());
                Report report = new Report(
                        ranks,
                        version == null ? "its shards" : "version " + version,
                        layout.digest(),
                        source.sharding());
                boolean isLast = save.finish(JSON.writeValueAsBytes(report), ranks);
                if (isLast) {
                    commit(save, rank, report);
                } else {
                    checkCount(save, rank, ranks);
                }
                return isLast;
            }
        } catch (IOException e) {
            throw FileErrors.of(folder, e);
        }
    }

    /** Ranks that differ on their count may have no last one. This discards nothing, as another rank may be committing. */
    private void checkCount(PendingSave save, int rank, int ranks) throws IOException {
        Optional<String> other = save.countOtherThan(ranks);
        if (other.isPresent()) {
            throw misuse("the ranks of the save '%s' in %s disagree: rank %d counts %d ranks, but another counts %s"
                    .formatted(id, folder, rank, ranks, other.get()));
        }
    }

    private void checkFits(Sharding sharding) {
        for (Sharding.Group group : sharding.groups()) {
            for (String tensor : sharding.tensorsOf(group)) {
                if (model.names().contains(tensor) && !model.shard(tensor).isOfSameTensorAs(group.shard())) {
                    throw misuse("'%s' is %s in the model, but %s to this rank"
                            .formatted(
                                    tensor,
                                    model.shard(tensor).global(),
                                    group.shard().global()));
                }
            }
        }
    }

    private FolderLayout layout(@Nullable Long version) throws IOException {
        Map<String, Layout> tensors = new HashMap<>();
        model.forEach((name, whole) -> tensors.put(name, whole.layout()));
        Map<String, String> allMetadata = new HashMap<>(metadata);
        // Hugging Face's transformers refuses metadata without a format.
        allMetadata.putIfAbsent("format", "pt");
        if (version != null) {
            allMetadata.putIfAbsent("version", version.toString());
        }
        return new FolderLayout(tensors, allMetadata, sizes.fileBytes);
    }

    private void commit(PendingSave save, int rank, Report own) throws IOException {
        try {
            List<Sharding> written = new ArrayList<>();
            for (int other = 0; other < own.ranks; other++) {
                written.add(agreeingReport(save, other, rank, own).sharding);
            }
            // A further rank may have claimed boxes that it has not written.
            int begun = save.ranksBegun();
            if (begun > own.ranks) {
                throw discarded("%d ranks have begun it, but rank %d counts %d".formatted(begun, rank, own.ranks));
            }
            Optional<String> gap = Sources.of(written).gap(model);
            if (gap.isPresent()) {
                throw discarded(gap.get());
            }
            save.commit();
        } finally {
            save.discard();
        }
    }

    private Report agreeingReport(PendingSave save, int other, int rank, Report own) throws IOException {
        byte[] json = save.reportOf(other)
                .orElseThrow(() -> discarded("rank %d of %d has written no part".formatted(other, own.ranks)));
        Report report = JSON.readValue(json, Report.class);
        if (report.ranks != own.ranks) {
            throw discarded(
                    "rank %d counts %d ranks, but rank %d counts %d".formatted(other, report.ranks, rank, own.ranks));
        }
        if (!report.version.equals(own.version)) {
            throw discarded(
                    "rank %d wrote %s, but rank %d wrote %s".formatted(other, report.version, rank, own.version));
        }
        if (!report.layout.equals(own.layout)) {
            throw discarded("ranks %d and %d differ on the model or the metadata".formatted(other, rank));
        }
        return report;
    }

    private ViceroyException discarded(String why) {
        return misuse("the save '%s' in %s was discarded: %s".formatted(id, folder, why));
    }
}
