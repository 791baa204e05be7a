package io.viceroy.benchmark.program;

import io.viceroy.Viceroy;
import io.viceroy.shard.Shard;
import io.viceroy.shard.ShardedDraft;
import io.viceroy.shard.ShardedVersions;
import io.viceroy.shard.Sharding;
import io.viceroy.tensor.Tensor;
import io.viceroy.wire.DType;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.ObjLongConsumer;

/** Four nodes that have committed one version of a model, by rows. The first also has as many bytes in one buffer. */
public final class Trainers {
    public static final long BYTES = 2L << 30;
    static final String NAME = "model";
    static final String BUFFER = "buffer";
    static final Sharding MODEL = model();

    private static final int RANKS = 4;
    private static final int TENSORS = 300;
    private static final long WIDTH = 2048;

    private Trainers() {}

    public static void main(String[] arguments) throws IOException {
        List<Viceroy> nodes = new ArrayList<>();
        try {
            for (int rank = 0; rank < RANKS; rank++) {
                String directory = rank == 0 ? "" : nodes.getFirst().address().orElseThrow();
                nodes.add(Viceroy.builder()
                        .listen("127.0.0.1:0")
                        .set("directory", directory)
                        .start());
                commit(ShardedVersions.open(nodes.getLast(), NAME, MODEL.rows(rank, RANKS), 1, Duration.ZERO));
            }
            Tensor buffer = nodes.getFirst().allocate(BYTES);
            Words.fill(buffer.segment(), 0);
            nodes.getFirst().publish(BUFFER, buffer);
            Dialogue.serveAt(String.join(
                    ",",
                    nodes.stream().map(node -> node.address().orElseThrow()).toList()));
        } finally {
            nodes.forEach(Viceroy::close);
        }
    }

    /** Matrices of about 7 MiB. A reader's half of a row is 2 KiB. */
    private static Sharding model() {
        Shard all = Shard.whole(DType.BF16, BYTES / (2 * WIDTH), WIDTH);
        Map<String, Shard> model = new HashMap<>();
        for (int index = 0; index < TENSORS; index++) {
            model.put(
                    String.valueOf(index),
                    Shard.whole(DType.BF16, all.split(0, index, TENSORS).shape()));
        }
        return Sharding.of(model);
    }

    private static void commit(ShardedVersions rank) {
        try (ShardedDraft draft = rank.begin(1)) {
            rank.sharding().forEach((name, shard) -> forEachRow(name, shard, draft.tensor(name), Words::fill));
            draft.commit();
        }
    }

    /** Gives each row of a shard, with its position in the {@link Words}. */
    static void forEachRow(String name, Shard shard, Tensor tensor, ObjLongConsumer<MemorySegment> action) {
        long first = Long.parseLong(name) * BYTES + 2 * (shard.start()[0] * WIDTH + shard.start()[1]);
        for (long row = 0; row < tensor.layout().size(0); row++) {
            action.accept(tensor.select(0, row).segment(), first + 2 * row * WIDTH);
        }
    }
}
