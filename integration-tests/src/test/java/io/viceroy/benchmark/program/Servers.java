package io.viceroy.benchmark.program;

import io.viceroy.Viceroy;
import io.viceroy.shard.LocalShards;
import io.viceroy.shard.VersionSync;
import io.viceroy.tensor.Tensor;
import io.viceroy.wire.DType;
import io.viceroy.wire.Layout;
import io.viceroy.wire.RemoteTensor;
import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.stream.IntStream;

/**
 * {@code Servers TRANSPORT ADDRESS,...}: two readers of the {@link Trainers}, by columns. They take turns, and fill the
 * same memory as the contiguous reads that they are compared with.
 */
public final class Servers {
    private static final int READERS = 2;
    private static final long BYTES_EACH = Trainers.BYTES / READERS;
    private static final Duration DEADLINE = Duration.ofMinutes(2);

    private final Viceroy node;
    private final List<String> trainers;
    private final List<LocalShards> readers;

    private Servers(Viceroy node, List<String> trainers) {
        this.node = node;
        this.trainers = trainers;
        this.readers = IntStream.range(0, READERS)
                .mapToObj(rank -> LocalShards.allocate(node, Trainers.MODEL.columns(rank, READERS)))
                .toList();
    }

    public static void main(String[] arguments) throws IOException {
        try (Viceroy node = Viceroy.builder().transport(arguments[0]).start()) {
            Servers servers = new Servers(node, List.of(arguments[1].split(",", -1)));
            Dialogue.answer(
                    (verb, _) -> verb.equals("read") ? servers.read() : servers.sync(verb.equals("sync-by-name")));
        }
    }

    private Trial read() {
        RemoteTensor buffer = node.peer(trainers.getFirst()).lookup(Trainers.BUFFER);
        return new Trial(
                this::clear,
                () -> IntStream.range(0, READERS)
                        .forEach(rank -> node.read(buffer.bytes(rank * BYTES_EACH, BYTES_EACH), memoryOf(rank))),
                () -> IntStream.range(0, READERS)
                        .forEach(rank -> Words.check(memoryOf(rank).segment(), rank * BYTES_EACH)));
    }

    private Trial sync(boolean byName) {
        List<VersionSync> syncs = readers.stream()
                .map(reader -> byName
                        ? VersionSync.plan(Trainers.NAME, trainers.getFirst(), reader)
                        : VersionSync.plan(Trainers.NAME, trainers, reader))
                .toList();
        return new Trial(
                this::clear, () -> syncs.forEach(sync -> sync.latest(DEADLINE)), () -> readers.forEach(Servers::check));
    }

    /** Returns the one allocation of which a reader's tensors are views. */
    private Tensor memoryOf(int rank) {
        return readers.get(rank).tensor("0").view(Layout.of(DType.U8, BYTES_EACH));
    }

    private void clear() {
        readers.forEach(reader -> reader.sharding()
                .forEach((name, _) -> Words.clear(reader.tensor(name).segment())));
    }

    private static void check(LocalShards reader) {
        reader.sharding().forEach((name, shard) -> Trainers.forEachRow(name, shard, reader.tensor(name), Words::check));
    }
}
