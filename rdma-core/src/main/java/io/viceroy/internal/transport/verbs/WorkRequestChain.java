package io.viceroy.internal.transport.verbs;

import static io.viceroy.internal.transport.verbs.Abi.IBV_SEND_SIGNALED;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import io.viceroy.internal.transport.verbs.Abi.SendWr;
import io.viceroy.internal.transport.verbs.Abi.Sge;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;

/**
 * Work requests that one call hands to the NIC. They are linked once and filled again and again, since the provider
 * copies them. Not thread-safe.
 */
final class WorkRequestChain {
    /** Long enough to spread the cost of a call and a doorbell thin, and short enough to keep the NIC fed meanwhile. */
    static final int LENGTH = 32;

    private final MemorySegment requests;
    private final MemorySegment entries;
    private final MemorySegment badRequest;

    WorkRequestChain(Arena arena) {
        requests = SendWr.STRUCT.allocate(arena, LENGTH);
        entries = Sge.STRUCT.allocate(arena, LENGTH);
        badRequest = arena.allocate(JAVA_LONG);
        for (int link = 0; link < LENGTH; link++) {
            SendWr.NEXT.set(requests, link, address(link + 1));
            SendWr.SG_LIST.set(requests, link, entries.address() + link * Sge.STRUCT.bytes());
        }
    }

    void setWork(int link, long id, int opcode, int flags) {
        SendWr.WR_ID.set(requests, link, id);
        SendWr.OPCODE.set(requests, link, opcode);
        SendWr.SEND_FLAGS.set(requests, link, flags);
    }

    void setLocal(int link, long address, long bytes, int lkey) {
        // To some NICs, an entry of length zero means 2 GiB.
        SendWr.NUM_SGE.set(requests, link, bytes == 0 ? 0 : 1);
        Sge.ADDR.set(entries, link, address);
        Sge.LENGTH.set(entries, link, bytes);
        Sge.LKEY.set(entries, link, lkey);
    }

    void setRemote(int link, long address, int rkey) {
        SendWr.REMOTE_ADDR.set(requests, link, address);
        SendWr.RKEY.set(requests, link, rkey);
    }

    /** Has a work request give a completion. */
    void signal(int link) {
        SendWr.SEND_FLAGS.set(requests, link, SendWr.SEND_FLAGS.get(requests, link) | IBV_SEND_SIGNALED);
    }

    /** Posts the first work requests. The last is signalled, and its completion confirms them all. */
    void post(Provider provider, int links) throws IOException {
        int last = links - 1;
        signal(last);
        SendWr.NEXT.set(requests, last, 0);
        try {
            provider.post(requests.address(), badRequest.address());
        } finally {
            SendWr.NEXT.set(requests, last, address(links));
        }
    }

    private long address(int link) {
        return requests.address() + link * SendWr.STRUCT.bytes();
    }
}
