package io.viceroy.soak;

import io.viceroy.Export;
import io.viceroy.Viceroy;
import io.viceroy.rig.Payload;
import io.viceroy.tensor.Tensor;
import io.viceroy.wire.Access;
import io.viceroy.wire.DType;
import java.util.HashMap;
import java.util.Map;
import java.util.Objects;
import java.util.Random;

/** An owner that keeps replacing its tensors under their readers and writers. */
final class Publisher implements Task.Step {
    static final String TABLE = "table";
    static final String INBOX = "inbox";
    static final int ROW_BYTES = 1024;
    static final int MOST_TABLE_ROWS = 4096;
    static final int LANE_ROWS = 512;

    private record Published(Tensor tensor, Export export) {}

    private final Viceroy node;
    private final String address;
    private final Random random;
    private final Tally tally;
    private final Map<String, Published> published = new HashMap<>();

    Publisher(Viceroy node, String address, Random random, Tally tally) {
        this.node = node;
        this.address = address;
        this.random = random;
        this.tally = tally;
        publish(TABLE);
        publish(INBOX);
    }

    /** A table's size tells it from those before it, so a reader knows from the handle what it must get. */
    static Payload contentsOfTable(String owner, long rows) {
        return Payload.of(Objects.hash(owner, rows));
    }

    @Override
    public void take() throws InterruptedException {
        String name = random.nextInt(3) == 0 ? INBOX : TABLE;
        Published old = published.get(name);
        try (Tensor tensor = old.tensor) {
            try {
                old.export.drop();
                // Dropped means gone: no reader may get the marker, and no writer may change it.
                Payload.mark(tensor);
                tally.add("owners: drops", 1);
            } finally {
                publish(name);
            }
            Thread.sleep(random.nextInt(600));
            Payload.assertMarked(tensor);
        }
    }

    private void publish(String name) {
        Tensor tensor;
        if (name.equals(TABLE)) {
            int rows = random.nextInt(1, MOST_TABLE_ROWS + 1);
            tensor = contentsOfTable(address, rows).fill(node.allocate(DType.U8, rows, ROW_BYTES));
        } else {
            tensor = node.allocate(DType.U8, Worker.LANES, LANE_ROWS, ROW_BYTES);
        }
        Access access = name.equals(TABLE) ? Access.READ : Access.READ_WRITE;
        published.put(name, new Published(tensor, node.publish(name, tensor, access)));
    }
}
