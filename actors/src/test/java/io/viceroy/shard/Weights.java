package io.viceroy.shard;

import static org.assertj.core.api.Assertions.assertThat;

import io.viceroy.Viceroy;
import io.viceroy.tensor.Tensor;
import io.viceroy.wire.DType;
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
            for (long at = gap(elementsPerChange) * width;
                    at < tensor.length;
                    at += (1 + gap(elementsPerChange)) * width) {
                change(tensor, (int) at, width);
            }
        });
    }

    private long gap(int elementsPerChange) {
        return random.nextLong(2L * elementsPerChange - 1);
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

    /** Clears the top bit of each exponent, so that no element is a NaN, whose payload a cast may drop. */
    void makeFinite() {
        bytes.forEach((name, tensor) -> {
            int width = model.shard(name).dtype().bits() / Byte.SIZE;
            for (int top = width - 1; top < tensor.length; top += width) {
                tensor[top] &= ~0x40;
            }
        });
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
                (name, box) -> assertThat(Arrays.mismatch(
                                bytesOf(tensors.apply(name), sharding.shard(name)), bytesOf(box, sharding.shard(name))))
                        .as("the first wrong byte of " + name)
                        .isNegative());
    }

    void forEachBox(Sharding sharding, BiConsumer<String, Tensor> action) {
        sharding.forEach((name, shard) -> {
            MemorySegment memory = MemorySegment.ofArray(bytes.get(sharding.tensorOf(name)));
            DType dtype = model.shard(sharding.tensorOf(name)).dtype();
            try (Tensor whole = node.wrap(memory, dtype, shard.globalShape())) {
                action.accept(name, shard.castTo(dtype).in(whole));
            }
        });
    }

    private byte[] bytesOf(Tensor tensor, Shard as) {
        byte[] copy = new byte[(int) as.byteSize()];
        try (Tensor dense = node.wrap(MemorySegment.ofArray(copy), as.dtype(), as.shape())) {
            dense.casting().copyFrom(tensor);
        }
        return copy;
    }
}
