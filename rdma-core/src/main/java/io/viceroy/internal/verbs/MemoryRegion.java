package io.viceroy.internal.verbs;

import static io.viceroy.internal.verbs.Abi.IBV_ACCESS_LOCAL_WRITE;
import static io.viceroy.internal.verbs.Abi.IBV_ACCESS_REMOTE_READ;
import static io.viceroy.internal.verbs.Abi.IBV_ACCESS_REMOTE_WRITE;

import io.viceroy.internal.linux.Teardown;
import io.viceroy.internal.protocol.RemoteKey;
import io.viceroy.internal.transport.Exposure;
import io.viceroy.internal.transport.Registration;
import io.viceroy.internal.transport.RemoteRegion;
import io.viceroy.internal.verbs.Abi.Mr;
import io.viceroy.wire.Access;
import java.lang.foreign.MemorySegment;
import java.security.SecureRandom;
import java.util.concurrent.atomic.AtomicLong;

/** Memory that a card can reach, in the three forms in which a channel meets it. */
final class MemoryRegion {
    /** Memory for this side of transfers. The card knows it by its own address. */
    record Local(int lkey, Teardown teardown) implements Registration {
        @Override
        public void close() {
            teardown.close();
        }
    }

    record Exposed(RemoteKey key, Teardown teardown) implements Exposure {
        @Override
        public void close() {
            teardown.close();
        }
    }

    record Remote(long address, int rkey) implements RemoteRegion {}

    private static final long LARGEST_BASE_PAGE_BYTES = 64 << 10;
    private static final long HUGE_PAGE_BYTES = 2 << 20;
    // A random start sets this process's addresses apart from those of one that ran here before.
    private static final AtomicLong NEXT_ADDRESS = new AtomicLong(new SecureRandom().nextLong(1L << 57, 1L << 62));

    private MemoryRegion() {}

    static Local register(Card card, MemorySegment memory, Teardown teardown) {
        int rights = memory.isReadOnly() ? 0 : IBV_ACCESS_LOCAL_WRITE;
        return new Local((int) Mr.LKEY.get(pin(card, memory, memory.address(), rights, teardown)), teardown);
    }

    static Exposed expose(Card card, MemorySegment memory, Access access, Teardown teardown) {
        long address = freshAddress(memory.address(), memory.byteSize());
        // The kernel grants remote writes only together with local ones.
        int rights = remoteRights(access) | (access == Access.READ_WRITE ? IBV_ACCESS_LOCAL_WRITE : 0);
        MemorySegment mr = pin(card, memory, address, rights, teardown);
        return new Exposed(new RemoteKey.Verbs(address, Mr.RKEY.get(mr)), teardown);
    }

    static int remoteRights(Access access) {
        return IBV_ACCESS_REMOTE_READ | (access == Access.READ_WRITE ? IBV_ACCESS_REMOTE_WRITE : 0);
    }

    /**
     * Returns a range of addresses that no other export has had or will have. Cards use keys again, some after only 256
     * registrations; a stale key that meets a later region then fails its bounds check.
     *
     * <p>The offset within a page must stay. For large ranges it stays within a huge page, so the card can map those.
     */
    private static long freshAddress(long realAddress, long length) {
        long pageBytes = length < HUGE_PAGE_BYTES ? LARGEST_BASE_PAGE_BYTES : HUGE_PAGE_BYTES;
        long start = NEXT_ADDRESS.getAndAdd(length + pageBytes);
        return start + ((realAddress - start) & (pageBytes - 1));
    }

    private static MemorySegment pin(Card card, MemorySegment memory, long address, int rights, Teardown teardown) {
        return Mr.STRUCT.at(teardown.own(Ibv.regMr(card.protectionDomain(), memory, address, rights), Ibv::deregMr));
    }
}
