package io.viceroy.internal.transport.verbs;

import static io.viceroy.internal.transport.verbs.Abi.IBV_ACCESS_LOCAL_WRITE;
import static io.viceroy.internal.transport.verbs.Abi.IBV_ACCESS_RELAXED_ORDERING;
import static io.viceroy.internal.transport.verbs.Abi.IBV_ACCESS_REMOTE_READ;
import static io.viceroy.internal.transport.verbs.Abi.IBV_ACCESS_REMOTE_WRITE;

import io.viceroy.internal.linux.Teardown;
import io.viceroy.internal.memory.accelerator.DeviceMemory;
import io.viceroy.internal.protocol.RemoteKey;
import io.viceroy.internal.transport.Registration;
import io.viceroy.internal.transport.RemoteRegion;
import io.viceroy.internal.transport.verbs.Abi.Mr;
import io.viceroy.wire.Access;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.security.SecureRandom;
import java.util.concurrent.atomic.AtomicLong;
import org.jspecify.annotations.Nullable;

/** Memory that a NIC can reach, in three forms: registered locally, exported, and imported from an owner. */
final class MemoryRegion {
    /** Memory for this side of transfers. The NIC knows it by its own address. */
    record Local(int lkey, Teardown teardown, @Nullable String way) implements Registration {
        boolean isOnDevice() {
            return way != null;
        }

        @Override
        public void close() {
            teardown.close();
        }
    }

    record Exposed(RemoteKey.Verbs key, @Nullable String way) {}

    record Remote(long address, int rkey) implements RemoteRegion {}

    private record Pinned(MemorySegment mr, @Nullable String way) {}

    /** Where all flushes put the byte that they fetch. Nobody reads it. */
    static final MemorySegment SINK = Arena.global().allocate(1);

    private static final long LARGEST_BASE_PAGE_BYTES = 64 << 10;
    // A random start sets this process's addresses apart from those of one that ran here before.
    private static final AtomicLong NEXT_ADDRESS = new AtomicLong(new SecureRandom().nextLong(1L << 57, 1L << 62));

    private MemoryRegion() {}

    static Local register(Nic nic, MemorySegment memory, @Nullable DeviceMemory device, Teardown teardown) {
        int rights = memory.isReadOnly() ? 0 : IBV_ACCESS_LOCAL_WRITE;
        Pinned pinned = pin(nic, memory, device, memory.address(), rights | ordering(nic), teardown);
        return new Local((int) Mr.LKEY.get(pinned.mr), teardown, pinned.way);
    }

    static SendQueue.Sink sink(Nic nic, Teardown teardown) {
        return new SendQueue.Sink(
                SINK.address(), register(nic, SINK, null, teardown).lkey());
    }

    static Exposed expose(
            Nic nic,
            MemorySegment memory,
            @Nullable DeviceMemory device,
            Access access,
            boolean mayReorder,
            Teardown teardown) {
        long address = freshAddress(memory.address(), memory.byteSize());
        // The kernel grants remote writes only together with local ones.
        int rights = remoteRights(access) | (access == Access.READ_WRITE ? IBV_ACCESS_LOCAL_WRITE : 0);
        Pinned pinned = pin(nic, memory, device, address, rights | (mayReorder ? ordering(nic) : 0), teardown);
        return new Exposed(new RemoteKey.Verbs(address, Mr.RKEY.get(pinned.mr)), pinned.way);
    }

    /** libibverbs leaves the flag out where the kernel lacks it. */
    private static int ordering(Nic nic) {
        return nic.settings().relaxedOrdering() ? IBV_ACCESS_RELAXED_ORDERING : 0;
    }

    static int remoteRights(Access access) {
        return IBV_ACCESS_REMOTE_READ | (access == Access.READ_WRITE ? IBV_ACCESS_REMOTE_WRITE : 0);
    }

    /**
     * Returns a range of addresses that no other export has had or will have. NICs use keys again, some after only 256
     * registrations; a stale key that meets a later region then fails its bounds check.
     *
     * <p>The offset within a page must stay. Before Linux 5.11, mlx5 chooses its page size from the real address alone, as
     * large as covers the whole range, so the offset stays within a page of that size.
     */
    static long freshAddress(long realAddress, long length) {
        long pageBytes = 2 * Long.highestOneBit(length + 2 * LARGEST_BASE_PAGE_BYTES);
        long start = NEXT_ADDRESS.getAndAdd(length + pageBytes);
        return start + ((realAddress - start) & (pageBytes - 1));
    }

    private static Pinned pin(
            Nic nic, MemorySegment memory, @Nullable DeviceMemory device, long address, int rights, Teardown teardown) {
        if (device == null) {
            return new Pinned(
                    Mr.STRUCT.at(
                            teardown.own(Ibv.regMr(nic.protectionDomain(), memory, address, rights), Ibv::deregMr)),
                    null);
        }
        long offset = memory.address() - device.segment().address();
        GpuDirect.Pinned pinned = new GpuDirect(nic, device, offset, memory.byteSize(), address, rights).register();
        return new Pinned(Mr.STRUCT.at(teardown.own(pinned.mr(), Ibv::deregMr)), pinned.way());
    }
}
