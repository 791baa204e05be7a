package io.viceroy.accelerator;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.catchThrowableOfType;

import io.viceroy.Viceroy;
import io.viceroy.tensor.Tensor;
import io.viceroy.wire.Access;
import io.viceroy.wire.RemoteTensor;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.util.Arrays;
import java.util.SplittableRandom;
import org.assertj.core.api.ThrowableAssert.ThrowingCallable;

/** An owner and a client in this process, with the same settings. */
record Pair(Viceroy owner, Viceroy client) implements AutoCloseable {
    static Pair on(String transport) {
        return on(transport, "enabled");
    }

    static Pair on(String transport, String peerToPeer) {
        return new Pair(
                builder(transport, peerToPeer).listen("127.0.0.1:0").start(),
                builder(transport, peerToPeer).start());
    }

    static Viceroy.Builder builder(String transport, String peerToPeer) {
        return Viceroy.builder().transport(transport).set("accelerators.peer-to-peer", peerToPeer);
    }

    /** Fills a tensor with bytes that no other has. */
    static Tensor scrambled(Tensor tensor) {
        byte[] bytes = new byte[(int) tensor.byteSize()];
        new SplittableRandom().nextBytes(bytes);
        tensor.copyFrom(bytes);
        return tensor;
    }

    static void assertSame(Tensor one, Tensor other) {
        assertSame(one, Cuda.bytesOf(other));
    }

    static void assertSame(Tensor tensor, byte[] expected) {
        assertThat(Arrays.mismatch(Cuda.bytesOf(tensor), expected))
                .as("the first wrong byte")
                .isEqualTo(-1);
    }

    static void assertFails(Kind kind, String words, ThrowingCallable call) {
        ViceroyException failure = catchThrowableOfType(ViceroyException.class, call);
        assertThat(failure).hasMessageContaining(words);
        assertThat(failure.kind()).as(failure.getMessage()).isEqualTo(kind);
    }

    RemoteTensor export(Tensor tensor) {
        return owner.export(tensor, Access.READ_WRITE).handle();
    }

    /** Reads and writes between two tensors, and returns the explanation. */
    String assertMoves(Tensor local, Tensor remote) {
        RemoteTensor handle = export(scrambled(remote));
        byte[] read = Cuda.bytesOf(remote);
        client.read(handle, local);
        assertSame(local, read);
        byte[] written = Cuda.bytesOf(scrambled(local));
        client.write(local, handle);
        assertSame(remote, written);
        return client.explain(handle, local).reason();
    }

    /** A read that was cut short either finished all the same or failed as expected, and no late byte of it lands. */
    void assertReadIsOver(ViceroyException failure, Kind expected, RemoteTensor handle, Tensor local) {
        assertThat(failure == null || failure.kind() == expected)
                .as("%s", failure)
                .isTrue();
        byte[] afterwards = Cuda.bytesOf(scrambled(local));
        client.read(handle).close();
        assertSame(local, afterwards);
    }

    @Override
    public void close() {
        try (owner) {
            client.close();
        }
    }
}
