package io.viceroy.shard;

import static org.assertj.core.api.Assertions.assertThat;

import io.viceroy.wire.DType;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.stream.IntStream;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** Deltas give what plain copies give, for any dtype, shape, sharding and density, directly and through a relay. */
class DeltaPropertiesTest {
    private static final Duration LONG = Duration.ofSeconds(60);
    private static final int[] ELEMENTS_PER_CHANGE = {1, 3, 10, 60, 5000, Integer.MAX_VALUE};

    @ParameterizedTest
    @EnumSource(DType.class)
    void everyReaderHoldsThePublishersBytes(DType dtype) {
        long seed = Long.getLong("test.seed", 0) + dtype.name().hashCode();
        Random random = new Random(seed);
        Sharding model = modelOf(dtype, random);
        try (Job job = new Job()) {
            int dimension = random.nextInt(3);
            int count = random.nextInt(1, 4);
            List<Job.Rank> ranks = IntStream.range(0, count)
                    .mapToObj(rank -> job.rank(split(model, dimension, rank, count)))
                    .toList();
            Weights weights = new Weights(job.client(), model, seed);
            weights.publish(0, ranks);
            List<LocalShards> readers = List.of(
                    LocalShards.allocate(job.node(), anyPartOf(model, random)).relay(),
                    LocalShards.allocate(job.client(), anyPartOf(model, random)),
                    LocalShards.allocate(job.client(), anyPartOf(model, random)));
            List<VersionSync> syncs = List.of(
                    job.plan(readers.get(0)),
                    job.plan(readers.get(1)),
                    VersionSync.plan(
                            Job.NAME,
                            ranks.stream().map(rank -> Job.address(rank.node())).toList(),
                            readers.get(2)));
            for (int number = 0; number < 10; number++) {
                // The first steps are sure to give deltas.
                boolean isAny = number > 2;
                if (number > 0) {
                    weights.step(isAny ? ELEMENTS_PER_CHANGE[random.nextInt(ELEMENTS_PER_CHANGE.length)] : 100);
                    weights.publish(number, ranks);
                }
                for (int reader = 0; reader < readers.size(); reader++) {
                    if (!isAny || random.nextInt(3) > 0) {
                        syncs.get(reader).at(number, LONG);
                        weights.assertHeldBy(readers.get(reader));
                    }
                }
            }
            for (LocalShards reader : readers) {
                assertThat(reader.node().stats().get("bytes_saved"))
                        .isGreaterThan(reader.sharding().byteSize() / 2);
            }
        }
    }

    /** Has a row and a vector that are longer than a chunk, and a tensor that is too small for one. */
    private static Sharding modelOf(DType dtype, Random random) {
        long elementsPerKiB = 8192 / dtype.bits() / 4 * 4L;
        return Sharding.of(Map.of(
                "matrix", Shard.whole(dtype, random.nextInt(200, 500), elementsPerKiB + 4L * random.nextInt(30)),
                "experts", Shard.whole(dtype, 3, random.nextInt(260, 330), elementsPerKiB),
                "vector", Shard.whole(dtype, elementsPerKiB * random.nextInt(260, 600)),
                "small", Shard.whole(dtype, 8),
                "empty", Shard.whole(dtype, 0, 8)));
    }

    private static Sharding anyPartOf(Sharding model, Random random) {
        int count = random.nextInt(1, 4);
        return split(model, random.nextInt(3), random.nextInt(count), count);
    }

    /** Cuts at multiples of four elements, which suits packed dtypes too. */
    private static Sharding split(Sharding model, int dimension, int index, int count) {
        return model.map((_, shard) -> {
            int across = Math.min(dimension, shard.rank() - 1);
            long size = shard.size(across);
            return shard.slice(
                    across,
                    size * index / count / 4 * 4,
                    index == count - 1 ? size : size * (index + 1) / count / 4 * 4);
        });
    }
}
