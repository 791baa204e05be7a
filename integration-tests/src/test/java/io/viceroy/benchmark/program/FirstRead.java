package io.viceroy.benchmark.program;

import io.viceroy.Viceroy;
import io.viceroy.tensor.Tensor;
import io.viceroy.wire.RemoteTensor;

/** One read by a new node, which is connected to the {@link Owner} but has not touched its table. */
final class FirstRead {
    private final String transport;
    private final String address;
    private final long bytes;
    private Viceroy node;
    private RemoteTensor source;
    private Tensor destination;

    FirstRead(String transport, String address, long bytes) {
        this.transport = transport;
        this.address = address;
        this.bytes = bytes;
    }

    /** Its work must run once for each reset. */
    Trial trial() {
        return new Trial(this::connect, () -> node.read(source, destination), this::checkAndClose);
    }

    private void connect() {
        node = Viceroy.builder().transport(transport).start();
        destination = node.allocate(bytes);
        node.read(node.peer(address).lookup(Owner.TAKEN), destination.bytes(0, Long.BYTES));
        source = node.peer(address).lookup(Owner.TABLE).bytes(0, bytes);
        Words.clear(destination.segment());
    }

    private void checkAndClose() {
        try (Viceroy _ = node) {
            Words.check(destination.segment(), 0);
        }
    }
}
