package io.viceroy.benchmark.program;

import io.viceroy.Viceroy;
import io.viceroy.shard.LocalShards;
import io.viceroy.shard.Shard;
import io.viceroy.shard.Sharding;
import io.viceroy.shard.VersionSync;
import io.viceroy.tensor.Tensor;
import io.viceroy.wire.RemoteTensor;
import java.io.IOException;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/**
 * {@code Servers TRANSPORT ADDRESS,...}: two readers of the {@link Trainers}, by columns. They take turns, and fill the
 * same memory as the contiguous read that they are compared with.
 */
public final class Servers {
    private static final Duration DEADLINE = Duration.ofMinutes(2);

    private final Viceroy node;
    private final List<String> trainers;
    private final Tensor memory;
    private long usedBytes;

    private Servers(Viceroy node, List<String> trainers) {
        this.node = node;
        this.trainers = trainers;
        this.memory = node.allocate(Trainers.BYTES);
    }

    public static void main(String[] arguments) throws IOException {
        try (Viceroy node = Viceroy.builder().transport(arguments[0]).start()) {
            Servers servers = new Servers(node, List.of(arguments[1].split(",", -1)));
            Dialogue.answer((verb, _) -> verb.equals("sync") ? servers.sync() : servers.read());
        }
    }

    private Trial read() {
        RemoteTensor buffer = node.peer(trainers.getFirst()).lookup(Trainers.BUFFER);
        return Trials.reading(memory.segment(), () -> node.read(buffer, memory));
    }

    private Trial sync() {
        List<LocalShards> readers = List.of(place(Trainers.MODEL.columns(0, 2)), place(Trainers.MODEL.columns(1, 2)));
        List<VersionSync> syncs = readers.stream()
                .map(reader -> VersionSync.plan(Trainers.NAME, trainers, reader))
                .toList();
        return new Trial(
                () -> Words.clear(memory.segment()),
                () -> syncs.forEach(sync -> sync.latest(DEADLINE)),
                () -> readers.forEach(Servers::check));
    }

    private LocalShards place(Sharding sharding) {
        Map<String, Tensor> views = new HashMap<>();
        for (String name : sharding.names()) {
            Shard shard = sharding.shard(name);
            views.put(name, memory.bytes(usedBytes, shard.byteSize()).reshape(shard.dtype(), shard.shape()));
            usedBytes += shard.byteSize();
        }
        return LocalShards.of(node, sharding, views);
    }

    private static void check(LocalShards reader) {
        reader.sharding().forEach((name, shard) -> Trainers.forEachRow(name, shard, reader.tensor(name), Words::check));
    }
}
