package io.viceroy.scenario;

import static io.viceroy.rig.Eventually.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import io.viceroy.Transfer;
import io.viceroy.Viceroy;
import io.viceroy.rig.NodeProcess;
import io.viceroy.tensor.Tensor;
import io.viceroy.wire.DType;
import io.viceroy.wire.RemoteTensor;
import org.junit.jupiter.api.Test;

/** Tensors past the reach of an int. */
abstract class Sizes extends Stage {
    private static final long GIB = 1L << 30;

    Sizes(Medium medium) {
        super(medium);
    }

    @Test
    void offsetsAndLengthsCrossTwoAndFourGibibytes() {
        long bytes = 4 * GIB + MIB;
        NodeProcess owner = owner();
        Viceroy client = client();
        RemoteTensor handle = owner.publish("w", bytes, FIRST);

        for (long offset : new long[] {2 * GIB - 1, 2 * GIB, 4 * GIB - 1, 4 * GIB, bytes - PAGE}) {
            assertReads(client, handle.bytes(offset, PAGE), FIRST.from(offset));
        }
        long[] rows = {4 * GIB / PAGE, 0, 2 * GIB / PAGE};
        Tensor gathered = client.allocate(DType.U8, rows.length, PAGE);
        client.gather(handle.reshape(DType.U8, bytes / PAGE, PAGE), rows, gathered);
        for (int row = 0; row < rows.length; row++) {
            FIRST.from(rows[row] * PAGE).assertIn(gathered.select(0, row));
        }
        Tensor whole = client.read(handle);
        FIRST.assertIn(whole);
        client.write(SECOND.fill(whole), handle);
        owner.assertHolds("w", SECOND);
    }

    @Test
    void aSmallReadOvertakesOneOfAGibibyte() {
        Viceroy client = client();
        RemoteTensor handle = owner().publish("w", GIB, FIRST);
        Tensor destination = client.read(handle);
        Tensor small = client.allocate(8);

        // Tried again if this thread was kept from its core for as long as the large read took.
        eventually(() -> {
            Transfer large = client.readAsync(handle, destination);
            long before = client.stats().get("bytes_read");
            client.read(handle.bytes(8, 8), small);
            long meanwhile = client.stats().get("bytes_read") - before;
            boolean wasUnderWay = !large.isDone();
            large.await();
            assertThat(wasUnderWay).isTrue();
            assertThat(meanwhile).isLessThan(GIB / 4);
        });

        FIRST.from(8).assertIn(small);
    }
}
