package io.viceroy.internal.transport.verbs;

import static io.viceroy.internal.transport.verbs.Abi.IBV_SEND_SIGNALED;
import static io.viceroy.internal.transport.verbs.Abi.IBV_WC_SUCCESS;
import static org.assertj.core.api.Assertions.assertThat;

import io.viceroy.internal.transport.verbs.Abi.SendWr;
import io.viceroy.internal.transport.verbs.Abi.Sge;
import io.viceroy.internal.transport.verbs.Abi.Wc;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;

/** Stands in for a NIC that enforces what Soft-RoCE does not, and fails where it is told to. It moves no bytes. */
final class RecordingProvider implements Provider {
    private static final int FLUSHED = 5;

    record Work(long id, long localAddress, long remoteAddress, long bytes, long flags, long opcode) {
        boolean has(int flag) {
            return (flags & flag) != 0;
        }
    }

    final List<Work> posted = new ArrayList<>();
    final List<Integer> chainLengths = new ArrayList<>();
    private final int depth;
    private int executed;
    private int givenBack;
    private int failing = Integer.MAX_VALUE;
    private int failure;

    RecordingProvider(int depth) {
        this.depth = depth;
    }

    void failAt(int workRequest, int status) {
        failing = workRequest;
        failure = status;
    }

    @Override
    public void post(long firstRequest, long badRequestOut) {
        int before = posted.size();
        for (long next = firstRequest; next != 0; ) {
            MemorySegment work = SendWr.STRUCT.at(next);
            MemorySegment entry = Sge.STRUCT.at(SendWr.SG_LIST.get(work));
            posted.add(new Work(
                    SendWr.WR_ID.get(work),
                    Sge.ADDR.get(entry),
                    SendWr.REMOTE_ADDR.get(work),
                    Sge.LENGTH.get(entry),
                    SendWr.SEND_FLAGS.get(work),
                    SendWr.OPCODE.get(work)));
            next = SendWr.NEXT.get(work);
        }
        chainLengths.add(posted.size() - before);
        assertThat(posted.size() - givenBack).as("work requests in the queue").isLessThanOrEqualTo(depth);
    }

    @Override
    public int poll(long completions, int most) {
        int count = 0;
        while (count < most && executed < posted.size()) {
            int status = executed < failing ? IBV_WC_SUCCESS : executed == failing ? failure : FLUSHED;
            Work work = posted.get(executed++);
            if (status != IBV_WC_SUCCESS || work.has(IBV_SEND_SIGNALED)) {
                MemorySegment completion = Wc.STRUCT.at(completions + count++ * Wc.STRUCT.bytes());
                Wc.WR_ID.set(completion, work.id());
                Wc.STATUS.set(completion, status);
                givenBack = executed;
            }
        }
        return count;
    }

    @Override
    public String describe(int status) {
        return "status " + status;
    }
}
