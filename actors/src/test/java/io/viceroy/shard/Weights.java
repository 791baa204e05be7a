package io.viceroy.shard;

import static org.assertj.core.api.Assertions.assertThat;

import io.viceroy.Viceroy;
import io.viceroy.tensor.Tensor;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.TreeMap;
import java.util.function.BiConsumer;
import java.util.function.Function;
import java.util.stream.IntStream;

/** A model's whole tensors, of random bits, which change a little or a lot at each step. */
final class Weights {
    private final Sharding model;
    private final Random random;
    private final Viceroy node;
    private final Map<String, byte[]> bytes = new TreeMap<>();

    Weights(Viceroy node, Sharding model, long seed) {
        this.node = node;
        this.model = model;
        this.random = new Random(seed);
        model.forEach((name, shard) -> bytes.put(name, new byte[(int) shard.byteSize()]));
        bytes.values().forEach(random::nextBytes);
    }

    /** Changes about one element in so many: most in the last place, and some to any pattern, to a NaN or to a signed zero. */
    void step(int elementsPerChange) {
        bytes.forEach((name, tensor) -> {
            int width = Math.max(1, model.shard(name).dtype().bits() / Byte.SIZE);
            for (int at = 0; at < tensor.length; at += width) {
                if (random.nextInt(elementsPerChange) == 0) {
                    change(tensor, at, width);
                }
            }
        });
    }

    private void change(byte[] tensor, int at, int width) {
        switch (random.nextInt(16)) {
            case 0 -> IntStream.range(at, at + width).forEach(each -> tensor[each] = (byte) random.nextInt());
            case 1 -> Arrays.fill(tensor, at, at + width, (byte) -1);
            case 2 -> {
                Arrays.fill(tensor, at, at + width, (byte) 0);
                tensor[at + width - 1] = random.nextBoolean() ? Byte.MIN_VALUE : 0;
            }
            default -> tensor[at] = (byte) (tensor[at] + (random.nextBoolean() ? 1 : -1));
        }
    }

    void replace(String name) {
        random.nextBytes(bytes.get(name));
    }

    void publish(long number, List<Job.Rank> ranks) {
        for (Job.Rank rank : ranks) {
            try (ShardedDraft draft = rank.versions().begin(number)) {
                forEachBox(
                        rank.versions().sharding(),
                        (name, box) -> draft.tensor(name).copyFrom(box));
                draft.commit();
            }
        }
    }

    void assertHeldBy(LocalShards shards) {
        assertHeldBy(shards.sharding(), shards::tensor);
    }

    void assertHeldBy(Sharding sharding, Function<String, Tensor> tensors) {
        forEachBox(
                sharding,
                (name, box) -> assertThat(Arrays.mismatch(bytesOf(tensors.apply(name)), bytesOf(box)))
                        .as("the first wrong byte of " + name)
                        .isNegative());
    }

    void forEachBox(Sharding sharding, BiConsumer<String, Tensor> action) {
        sharding.forEach((name, shard) -> {
            MemorySegment memory = MemorySegment.ofArray(bytes.get(sharding.tensorOf(name)));
            try (Tensor whole = node.wrap(memory, shard.dtype(), shard.globalShape())) {
                action.accept(name, shard.in(whole));
            }
        });
    }

    private byte[] bytesOf(Tensor tensor) {
        byte[] copy = new byte[(int) tensor.byteSize()];
        try (Tensor dense = node.wrap(MemorySegment.ofArray(copy), tensor.dtype(), tensor.shape())) {
            dense.copyFrom(tensor);
        }
        return copy;
    }
}
