package io.viceroy.benchmark.program;

import static java.lang.foreign.ValueLayout.JAVA_LONG;

import io.viceroy.Draft;
import io.viceroy.Export;
import io.viceroy.Versions;
import io.viceroy.Viceroy;
import io.viceroy.tensor.Tensor;
import io.viceroy.wire.Access;
import io.viceroy.wire.DType;
import io.viceroy.wire.ViceroyException;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.time.Duration;

/**
 * {@code Owner TRANSPORT BYTES WRAPS}: a node that publishes a table of {@link Words} to read, the start of that table
 * as a version, and a buffer to write. If it wraps, the table is in the program's own memory.
 */
public final class Owner {
    static final String TABLE = "table";
    static final String SINK = "sink";
    /** One word: how many of the sink's notifications the owner has taken. */
    static final String TAKEN = "taken";

    static final String SET = "set";
    static final long SET_ROWS = 4096;
    static final long SET_ROW_BYTES = 512;
    static final long TAG = 1;

    private Owner() {}

    public static void main(String[] arguments) throws IOException {
        long bytes = Long.parseLong(arguments[1]);
        try (Viceroy node =
                Viceroy.builder().transport(arguments[0]).listen("127.0.0.1:0").start()) {
            Tensor table = Boolean.parseBoolean(arguments[2]) ? node.wrap(Words.allocate(bytes)) : node.allocate(bytes);
            Words.fill(table.segment(), 0);
            node.publish(TABLE, table);
            Export sink = node.publish(SINK, node.allocate(bytes), Access.READ_WRITE);
            Tensor taken = node.allocate(Long.BYTES);
            node.publish(TAKEN, taken);
            Thread.ofPlatform().daemon().start(() -> takeNotifications(sink, taken.segment()));
            commit(node.versions(SET)
                    .tensor(TABLE, DType.U8, SET_ROWS, SET_ROW_BYTES)
                    .open());
            Dialogue.serveAt(node.address().orElseThrow());
        }
    }

    private static void commit(Versions set) {
        try (Draft draft = set.begin(1)) {
            Words.fill(draft.tensor(TABLE).segment(), 0);
            draft.commit();
        }
    }

    private static void takeNotifications(Export sink, MemorySegment taken) {
        try {
            for (long count = 1; ; count++) {
                sink.awaitNotifications(TAG, 1, Duration.ofDays(1));
                taken.set(JAVA_LONG, 0, count);
            }
        } catch (ViceroyException _) {
            // The node has closed. After any other failure, the client finds that the count is short.
        }
    }
}
