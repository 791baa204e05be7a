package io.viceroy.internal.snapshot;

import io.viceroy.internal.delta.Deltas;
import io.viceroy.internal.delta.SlotBox;
import io.viceroy.internal.device.Devices;
import io.viceroy.internal.directory.Directories;
import io.viceroy.internal.memory.Memory;
import io.viceroy.internal.protocol.Entry;
import io.viceroy.internal.protocol.Message;
import io.viceroy.wire.RemoteTensor;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.function.BiConsumer;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.LongConsumer;
import org.jspecify.annotations.Nullable;

/**
 * Something that {@code io.viceroy.shard} needs of an object of the API, and users do not. The object's class provides it
 * when it is initialized, so no method has to be public for it.
 */
public final class ShardHook<T> {
    /** Of a {@code Versions.Builder}: the declared tensors whose rows a draft takes one by one, with the rows' names. */
    public static final ShardHook<Map<String, List<String>>> ROW_NAMES = new ShardHook<>();

    /** Of a {@code Versions.Builder}: makes the set one rank of a sharded set. */
    public static final ShardHook<Consumer<Entry.Shards>> DECLARE_SHARDS = new ShardHook<>();

    /** Of a {@code Versions.Builder}: says which boxes of global tensors a draft's tensors are. */
    public static final ShardHook<Consumer<SlotBox.Lister>> DECLARE_PARTS = new ShardHook<>();

    /** Of a {@code Viceroy}. */
    public static final ShardHook<Deltas> DELTAS = new ShardHook<>();

    /** Of a {@code RemoteVersions}: asks for its log of deltas. */
    public static final ShardHook<Function<Message.GetDeltas, CompletableFuture<Optional<RemoteTensor>>>> GET_DELTAS =
            new ShardHook<>();

    /** Of a {@code Viceroy}, for the Python package. */
    public static final ShardHook<Memory> MEMORY = new ShardHook<>();

    /** Of a {@code Viceroy}, for the Python package. */
    public static final ShardHook<Devices> DEVICES = new ShardHook<>();

    /** Of a {@code Viceroy}. */
    public static final ShardHook<Directories> DIRECTORIES = new ShardHook<>();

    /** Of a {@code Viceroy}: takes what is to be closed if the node's actor stops, and a future that says it is closed. */
    public static final ShardHook<BiConsumer<Runnable, CompletableFuture<?>>> CLOSE_WITH_ACTOR = new ShardHook<>();

    /**
     * Of a {@code LocalShards}, for the Python package: tells other shards which job and version these have last read by now,
     * so that a sync into those knows a restarted job too.
     */
    public static final ShardHook<Consumer<Object>> HAND_OVER = new ShardHook<>();

    /** Of a {@code Follower}, for the command's drain: whether a version is arriving now. */
    public static final ShardHook<Boolean> IS_RECEIVING = new ShardHook<>();

    /** Of a {@code VersionedTensor}: gives the same {@code VersionedTensor}, under another name in errors and traces. */
    public static final ShardHook<Function<String, Object>> RENAME = new ShardHook<>();

    /** Of a {@code Draft}: commits it as restored. */
    public static final ShardHook<Runnable> COMMIT_RESTORED = new ShardHook<>();

    /** Of a {@code Versions}: lends a number as restored. */
    public static final ShardHook<LongConsumer> LEND_RESTORED = new ShardHook<>();

    /** Of a {@code Versions}: completes once the set is closed, for whatever reason. */
    public static final ShardHook<CompletableFuture<?>> WITHDRAWN = new ShardHook<>();

    /** Of a {@code Snapshot}. */
    public static final ShardHook<PinnedSlot> SLOT = new ShardHook<>();

    /** Of a {@code RemoteVersions}. */
    public static final ShardHook<RemoteRun> RUN = new ShardHook<>();

    /** Of a {@code RemoteVersions}: a handle to the stamps of its slots. */
    public static final ShardHook<RemoteTensor> STAMPS = new ShardHook<>();

    /** Of a {@code Snapshot}: lets the owner have the slot. Reads go on until the slot's stamp changes. */
    public static final ShardHook<Runnable> UNPIN = new ShardHook<>();

    private volatile @Nullable Function<Object, T> getter;

    private ShardHook() {}

    public <A> void provide(Class<A> type, Function<A, T> part) {
        getter = object -> part.apply(type.cast(object));
    }

    public T of(Object object) {
        return Objects.requireNonNull(getter).apply(object);
    }
}
