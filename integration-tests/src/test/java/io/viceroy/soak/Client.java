package io.viceroy.soak;

import static io.viceroy.soak.Publisher.LANE_ROWS;
import static io.viceroy.soak.Publisher.MOST_TABLE_ROWS;
import static io.viceroy.soak.Publisher.ROW_BYTES;
import static org.assertj.core.api.Assertions.assertThat;

import io.viceroy.Transfer;
import io.viceroy.Viceroy;
import io.viceroy.rig.Payload;
import io.viceroy.tensor.Tensor;
import io.viceroy.wire.DType;
import io.viceroy.wire.RemoteTensor;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.util.Random;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.LongStream;

/** Random transfers with one owner on one transport. Every byte that arrives is checked. */
final class Client implements Task.Step {
    record Route(String owner, String transport, int lane) {}

    private final Viceroy node;
    private final Route route;
    private final Random random;
    private final Tally tally;
    private final Landing landing;
    private final Tensor outgoing;

    // Handles are kept through every fault, until the owner says that they are stale.
    private RemoteTensor table;
    private RemoteTensor lane;

    Client(Viceroy node, Route route, Random random, Tally tally) {
        this.node = node;
        this.route = route;
        this.random = random;
        this.tally = tally;
        landing = new Landing(node, 2 * MOST_TABLE_ROWS);
        outgoing = node.allocate(DType.U8, LANE_ROWS, ROW_BYTES);
    }

    @Override
    public void take() {
        try (landing) {
            if (table == null) {
                lookUp();
            }
            switch (random.nextInt(7)) {
                case 0 -> read();
                case 1 -> readColumns();
                case 2 -> gather();
                case 3 -> write();
                case 4 -> scatter();
                case 5 -> batch();
                default -> cancel();
            }
        } catch (ViceroyException e) {
            if (e.kind() == Kind.STALE_HANDLE) {
                table = null;
            }
            throw e;
        }
    }

    private void lookUp() {
        lane = node.peer(route.owner).lookup(Publisher.INBOX).select(0, route.lane);
        RemoteTensor found = node.peer(route.owner).lookup(Publisher.TABLE);
        assertThat(node.explain(found).transport()).isEqualTo(route.transport);
        table = found;
    }

    private void read() {
        long rows = upTo(tableRows());
        long first = random.nextLong(tableRows() - rows + 1);
        Tensor got = landing.take(rows, ROW_BYTES);
        node.read(table.slice(0, first, first + rows), got);
        contents().from(first * ROW_BYTES).assertIn(got);
        count("read", got);
    }

    private void readColumns() {
        long columns = upTo(ROW_BYTES);
        long first = random.nextLong(ROW_BYTES - columns + 1);
        long rows = upTo(tableRows());
        Tensor got = landing.take(rows, columns);
        node.readAsync(table.slice(0, 0, rows).slice(1, first, first + columns), got)
                .await();
        assertRows(contents().from(first), LongStream.range(0, rows).toArray(), got);
        count("strided read", got);
    }

    private void gather() {
        long[] rows = someTableRows();
        Tensor got = landing.take(rows.length, ROW_BYTES);
        node.gather(table, rows, got);
        assertRows(contents(), rows, got);
        count("gather", got);
    }

    private void write() {
        Payload payload = Payload.of(random.nextLong());
        Tensor source = someRowsOf(payload);
        node.write(source, startOfLane(source));
        count("write", source);
        readBack(payload, source);
    }

    private void scatter() {
        Payload payload = Payload.of(random.nextLong());
        Tensor source = someRowsOf(payload);
        long[] rows =
                random.longs(0, LANE_ROWS).distinct().limit(source.shape()[0]).toArray();
        node.scatter(source, lane, rows);
        count("scatter", source);
        Tensor got = landing.take(rows.length, ROW_BYTES);
        node.gather(lane, rows, got);
        payload.assertIn(got);
        count("gather", got);
    }

    private void batch() {
        Payload payload = Payload.of(random.nextLong());
        Tensor source = someRowsOf(payload);
        long[] rows = someTableRows();
        Tensor gathered = landing.take(rows.length, ROW_BYTES);
        Tensor firstRow = landing.take(1, ROW_BYTES);
        node.batch()
                .gather(table, rows, gathered)
                .write(source, startOfLane(source))
                .read(table.slice(0, 0, 1), firstRow)
                .submit()
                .await();
        assertRows(contents(), rows, gathered);
        contents().assertIn(firstRow);
        count("batch", source, gathered, firstRow);
        readBack(payload, source);
    }

    /** If a cancelled read went on, the landing would show it. If a cancelled write did, the next write would. */
    private void cancel() {
        boolean reads = random.nextBoolean();
        Tensor local = reads ? landing.take(tableRows(), ROW_BYTES) : someRowsOf(Payload.of(random.nextLong()));
        Transfer transfer = reads ? node.readAsync(table, local) : node.writeAsync(local, startOfLane(local));
        LockSupport.parkNanos(upTo(1 << 20) - 1);
        transfer.cancel();
        try {
            transfer.await();
            if (reads) {
                contents().assertIn(local);
                count("read", local);
            }
            tally.add("cancels: too late", 1);
        } catch (ViceroyException e) {
            if (e.kind() != Kind.CANCELLED) {
                throw e;
            }
            tally.add("cancels: in time", 1);
        }
        write();
    }

    private void readBack(Payload payload, Tensor source) {
        Tensor got = landing.take(source.shape()[0], ROW_BYTES);
        node.read(startOfLane(source), got);
        payload.assertIn(got);
        count("read", got);
    }

    private static void assertRows(Payload whole, long[] rows, Tensor got) {
        for (int row = 0; row < rows.length; row++) {
            whole.from(rows[row] * ROW_BYTES).assertIn(got.select(0, row));
        }
    }

    private Tensor someRowsOf(Payload payload) {
        return payload.fill(outgoing.slice(0, 0, upTo(LANE_ROWS)));
    }

    private RemoteTensor startOfLane(Tensor source) {
        return lane.slice(0, 0, source.shape()[0]);
    }

    private long[] someTableRows() {
        return random.longs(upTo(MOST_TABLE_ROWS), 0, tableRows()).toArray();
    }

    private long tableRows() {
        return table.shape()[0];
    }

    private Payload contents() {
        return Publisher.contentsOfTable(route.owner, tableRows());
    }

    /** Returns a number from 1 to the limit, with each order of magnitude as likely as another. */
    private long upTo(long limit) {
        return Math.round(Math.pow((double) limit, random.nextDouble()));
    }

    private void count(String kind, Tensor... parts) {
        tally.add("transfers by kind: " + kind, 1);
        tally.add("transfers by transport: " + route.transport, 1);
        for (Tensor part : parts) {
            tally.add("bytes by transport: " + route.transport, part.byteSize());
        }
    }
}
