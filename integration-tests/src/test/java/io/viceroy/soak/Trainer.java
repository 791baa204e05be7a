package io.viceroy.soak;

import io.viceroy.Draft;
import io.viceroy.Versions;
import io.viceroy.Viceroy;
import io.viceroy.rig.Payload;
import io.viceroy.shard.Shard;
import io.viceroy.shard.Sharding;
import io.viceroy.tensor.Tensor;
import io.viceroy.wire.DType;
import java.time.Duration;
import java.util.Map;
import java.util.Random;
import java.util.function.Function;

/** Commits one version after another of its member's set, and waits only briefly for their readers. */
final class Trainer implements Task.Step {
    private static final int ROWS = 1024;
    private static final int ROW_BYTES = 1024;
    static final Sharding MODEL = Sharding.of(Map.of("w", Shard.whole(DType.U8, ROWS, ROW_BYTES)));

    /** Most versions differ from the last in few bytes, and so travel as deltas. */
    private static final int VERSIONS_PER_FULL_CHANGE = 4;

    /** On a saturated host all the others may overtake a reader, which then could not show that it is well. */
    private static final int VERSIONS_PER_LASTING_ONE = 15;

    private static final String SEED = "seed";

    private final Versions versions;
    private final Random random;
    private final Tally tally;
    private final long seed;
    private long number;

    /** Each life counts from zero with other bytes, so a mixture of two lives shows. */
    Trainer(Viceroy node, int member, Random random, Tally tally) {
        this.random = random;
        this.tally = tally;
        seed = random.nextLong();
        versions = node.versions(setOf(member))
                .tensor("w", DType.U8, ROWS, ROW_BYTES)
                .metadata(Map.of(SEED, Long.toString(seed)))
                .patience(Duration.ofMillis(50))
                .open();
    }

    static String setOf(int member) {
        return "model-" + member;
    }

    /** Checks every byte of some rows of a version. */
    static void assertWhole(
            Map<String, String> metadata, long number, Sharding rows, Function<String, Tensor> tensors) {
        contents(Long.parseLong(metadata.get(SEED)), number)
                .from(rows.shard("w").start()[0] * ROW_BYTES)
                .assertIn(tensors.apply("w"));
    }

    private static Payload contents(long seed, long number) {
        return Payload.of(seed + number / VERSIONS_PER_FULL_CHANGE).revised(number);
    }

    @Override
    public void take() throws InterruptedException {
        try (Draft draft = versions.begin(++number)) {
            contents(seed, number).fill(draft.tensor("w"));
            draft.commit();
        }
        tally.add("versions: committed", 1);
        if (number % VERSIONS_PER_LASTING_ONE == 0) {
            Thread.sleep(Worker.SILENCE);
        } else {
            // Some come so soon that they overtake their readers.
            Thread.sleep(random.nextInt(4) == 0 ? 0 : random.nextInt(800));
        }
    }
}
