package io.viceroy.scenario;

import static io.viceroy.rig.NodeProcess.await;
import static org.assertj.core.api.Assertions.assertThat;

import io.viceroy.rig.NodeProcess;
import io.viceroy.rig.Payload;
import io.viceroy.rig.Setup;
import io.viceroy.tensor.Tensor;
import io.viceroy.wire.RemoteTensor;
import io.viceroy.wire.ViceroyException.Kind;
import java.lang.foreign.Arena;
import java.lang.ref.WeakReference;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.Test;

/** For transports whose owner checks keys, and so needs nobody's word to take its memory back. */
abstract class Enforced extends Stage {
    Enforced(Medium medium) {
        super(medium);
    }

    @Test
    void aDropDoesNotWaitForAFrozenWriterWhoLandsNothingLater() {
        NodeProcess owner = owner();
        NodeProcess writer = process(Setup.DEFAULTS);
        RemoteTensor handle = owner.publish("w", bulkBytes(), FIRST);
        CompletableFuture<Void> writing = frozenWhileWriting(writer, handle);

        owner.dropAndMark("w");
        writer.jvm().thaw();

        assertThat(owner.stats()).containsEntry("releases_forced", 1L);
        assertFails(Kind.STALE_HANDLE, () -> await(writing));
        owner.assertMarked("w");
    }

    @Test
    void anExportKeepsWrappedMemoryFromTheCollector() {
        RemoteTensor handle = owner().call(host -> {
            Tensor wrapped = FIRST.fill(host.node().wrap(Arena.ofAuto().allocate(MIB)));
            RemoteTensor forgotten = host.node().export(wrapped).handle();
            WeakReference<Object> scope = new WeakReference<>(wrapped.segment().scope());
            wrapped = null;
            System.gc();
            assertThat(scope.get())
                    .as("what frees the memory when it is collected")
                    .isNotNull();
            Arena.ofAuto().allocate(MIB).fill(Payload.MARKER);
            return forgotten;
        });

        assertReads(client(), handle, FIRST);
    }
}
