package io.viceroy.benchmark.program;

import io.viceroy.Viceroy;
import io.viceroy.tensor.Tensor;
import io.viceroy.wire.Access;
import java.io.IOException;

/** {@code Owner TRANSPORT BYTES}: a node that publishes a table of {@link Words} to read, and a buffer to write. */
public final class Owner {
    static final String TABLE = "table";
    static final String SINK = "sink";

    private Owner() {}

    public static void main(String[] arguments) throws IOException {
        long bytes = Long.parseLong(arguments[1]);
        try (Viceroy node =
                Viceroy.builder().transport(arguments[0]).listen("127.0.0.1:0").start()) {
            Tensor table = node.allocate(bytes);
            Words.fill(table.segment(), 0);
            node.publish(TABLE, table);
            node.publish(SINK, node.allocate(bytes), Access.READ_WRITE);
            Dialogue.serveAt(node.address().orElseThrow());
        }
    }
}
