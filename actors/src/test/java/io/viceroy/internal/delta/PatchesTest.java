package io.viceroy.internal.delta;

import static org.assertj.core.api.Assertions.assertThat;

import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.ShortBuffer;
import java.util.Arrays;
import java.util.Optional;
import java.util.Random;
import java.util.stream.LongStream;
import net.jqwik.api.Example;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.constraints.IntRange;
import net.jqwik.api.constraints.Size;

class PatchesTest {
    private final PatchEncoder encoder = new PatchEncoder();

    @Property(seed = "1", tries = 400)
    void aPatchGivesTheNewBytes(
            @ForAll long seed,
            @ForAll @IntRange(min = 0, max = 2) int unitShift,
            @ForAll @IntRange(min = 1, max = 5000) int units,
            @ForAll @IntRange(min = 0, max = 100) int percent) {
        Random random = new Random(seed);
        int length = units << unitShift;
        byte[] before = chunkOf(random, length);
        byte[] after = before.clone();
        int changes = 0;
        for (int unit = 0; unit < units; unit++) {
            if (random.nextInt(100) < percent) {
                after[(unit << unitShift) + random.nextInt(1 << unitShift)] ^= (byte) (1 << random.nextInt(8));
                changes++;
            }
        }
        Optional<byte[]> patch =
                encoder.encode(MemorySegment.ofArray(before), MemorySegment.ofArray(after), length, unitShift);
        if (changes <= length / 32) {
            assertThat(patch).isPresent();
        } else if (changes > length / 8) {
            assertThat(patch).isEmpty();
        }
        patch.ifPresent(bytes -> {
            assertThat(apply(bytes, before, length, unitShift)).isTrue();
            assertThat(before).isEqualTo(after);
        });
    }

    @Property(seed = "1", tries = 3000)
    void noPatchReachesPastItsChunk(
            @ForAll @Size(max = 40) byte[] patch, @ForAll @IntRange(min = 0, max = 2) int unitShift) {
        byte[] chunk = new byte[64 + Long.BYTES];
        boolean _ = apply(patch, chunk, 64, unitShift);
        assertThat(Arrays.copyOfRange(chunk, 64, chunk.length)).containsOnly(0);
    }

    @Example
    void everyWidthOfNumberSurvivesEveryOrder() {
        for (int order = 0; order < Integer.SIZE; order++) {
            long[] numbers = LongStream.rangeClosed(0, Integer.SIZE)
                    .flatMap(bits -> LongStream.of((1L << bits) - 1, (1L << bits) / 2))
                    .toArray();
            byte[] bytes = new byte[1024];
            BitWriter writer = new BitWriter(bytes);
            int bits = 0;
            for (long number : numbers) {
                writer.writeCode((int) number, order);
                bits += BitWriter.codeLength(BitWriter.bitLength((int) number), order);
            }
            assertThat(writer.byteCount()).isEqualTo(Math.ceilDiv(bits, Byte.SIZE));
            BitReader reader = new BitReader(bytes, 0, writer.byteCount());
            for (long number : numbers) {
                assertThat(reader.readCode(order)).isEqualTo(number);
            }
            assertThat(reader.readCode(order)).isEqualTo(BitReader.INVALID);
        }
    }

    /** Their gaps alone hold 7.3 bits each. */
    @Example
    void scatteredStepsInTheLastPlaceTakeLittleMoreThanAByteEach() {
        Random random = new Random(1);
        byte[] before = chunkOf(random, Chunk.MAX_BYTES);
        byte[] after = before.clone();
        ShortBuffer weights =
                ByteBuffer.wrap(after).order(ByteOrder.LITTLE_ENDIAN).asShortBuffer();
        int changes = 0;
        for (int index = 0; index < Chunk.MAX_BYTES / 2; index++) {
            if (random.nextInt(60) == 0) {
                weights.put(index, (short) (weights.get(index) + (random.nextBoolean() ? 1 : -1)));
                changes++;
            }
        }
        assertThat(encoder.encode(MemorySegment.ofArray(before), MemorySegment.ofArray(after), Chunk.MAX_BYTES, 1)
                        .orElseThrow())
                .hasSizeLessThan((int) (1.15 * changes));
    }

    private static byte[] chunkOf(Random random, int length) {
        byte[] bytes = new byte[length];
        random.nextBytes(bytes);
        return Arrays.copyOf(bytes, length + Long.BYTES);
    }

    private static boolean apply(byte[] patch, byte[] chunk, int length, int unitShift) {
        return Patches.apply(
                Arrays.copyOf(patch, patch.length + Long.BYTES), 0, patch.length, chunk, length, unitShift);
    }
}
