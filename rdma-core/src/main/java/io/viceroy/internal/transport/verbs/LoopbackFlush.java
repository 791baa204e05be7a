package io.viceroy.internal.transport.verbs;

import static io.viceroy.internal.transport.verbs.Abi.IBV_ACCESS_REMOTE_WRITE;
import static io.viceroy.internal.transport.verbs.Abi.IBV_WC_SUCCESS;
import static io.viceroy.internal.transport.verbs.Abi.IBV_WR_RDMA_WRITE;

import io.viceroy.internal.linux.Teardown;
import io.viceroy.internal.memory.geometry.Cursor;
import io.viceroy.internal.protocol.RemoteKey;
import io.viceroy.internal.transport.Channel.Completions;
import io.viceroy.internal.transport.Direction;
import io.viceroy.internal.transport.Outcome;
import io.viceroy.internal.transport.Request;
import io.viceroy.internal.transport.verbs.Abi.Wc;
import io.viceroy.wire.Access;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * Holds back the end of a read into a GPU until its bytes are there. Under Data Direct they take another way than their
 * completion, which may arrive first. So the NIC fetches the last byte again, to send it to itself. Not thread-safe.
 */
final class LoopbackFlush implements Completions {
    /** It takes microseconds, unless the NIC has failed. */
    private static final long PATIENCE_NANOS = Duration.ofMillis(100).toNanos();

    private final QueuePair queuePair;
    private final Provider provider;
    private final RemoteKey.Verbs sink;
    private final WorkRequestChain chain;
    private final MemorySegment polled;
    private final Cursor lastByte = new Cursor();
    private @Nullable Completions next;
    private boolean isBroken;

    LoopbackFlush(Nic nic, QueuePair.Origin origin, Teardown teardown) {
        Arena arena = Arena.ofAuto();
        chain = new WorkRequestChain(arena);
        polled = Wc.STRUCT.allocate(arena);
        sink = MemoryRegion.expose(nic, MemoryRegion.SINK, null, Access.READ_WRITE, true, teardown)
                .key();
        CompletionQueue queue = new CompletionQueue(nic, 1, teardown);
        queuePair = new QueuePair(nic, origin, queue.address(), new QueuePair.Capacity(1, 0), teardown);
        queuePair.connect(queuePair.info(), IBV_ACCESS_REMOTE_WRITE);
        provider = new Provider.OfNic(nic, queuePair, queue);
    }

    /** Returns what flushes and then passes each end on. */
    Completions before(Completions completions) {
        next = completions;
        return this;
    }

    @Override
    public void ended(Request request, Outcome outcome) {
        boolean needsFlush = outcome == Outcome.DONE
                && request.direction() == Direction.READ
                && ((MemoryRegion.Local) request.registration()).isOnDevice();
        if (needsFlush && !isBroken && !flush(request)) {
            isBroken = true;
            queuePair.halt();
        }
        Objects.requireNonNull(next).ended(request, needsFlush && isBroken ? Outcome.LOST : outcome);
    }

    private boolean flush(Request read) {
        lastByte.start(read.local(), read.localFrom() + read.length() - 1, 1);
        chain.setWork(0, 0, IBV_WR_RDMA_WRITE, 0);
        chain.setLocal(
                0, read.memory().address() + lastByte.offset(), 1, ((MemoryRegion.Local) read.registration()).lkey());
        chain.setRemote(0, sink.address(), (int) sink.rkey());
        try {
            chain.post(provider, 1);
            long deadline = System.nanoTime() + PATIENCE_NANOS;
            for (boolean isLate = false; !isLate; Thread.onSpinWait()) {
                isLate = System.nanoTime() - deadline > 0;
                if (provider.poll(polled.address(), 1) > 0) {
                    return Wc.STATUS.get(polled) == IBV_WC_SUCCESS;
                }
            }
            return false;
        } catch (IOException e) {
            return false;
        }
    }
}
