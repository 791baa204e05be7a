package io.viceroy.internal.transport.tcp;

import io.viceroy.internal.memory.accelerator.DeviceMemory;
import io.viceroy.internal.protocol.RemoteKey;
import io.viceroy.internal.runtime.metrics.Leaks;
import io.viceroy.internal.signal.Atomic;
import io.viceroy.internal.signal.SignalBody;
import io.viceroy.internal.signal.SignalKind;
import io.viceroy.internal.transport.Exposure;
import io.viceroy.internal.transport.serving.OwnerStaging;
import io.viceroy.wire.Access;
import java.lang.foreign.MemorySegment;
import java.security.SecureRandom;
import java.util.ArrayDeque;
import java.util.concurrent.atomic.AtomicReferenceArray;
import java.util.concurrent.locks.StampedLock;
import java.util.function.LongPredicate;
import org.jspecify.annotations.Nullable;

/**
 * The keys of the exports that clients may reach, like a NIC's table of memory regions. Finding one takes no lock.
 * Thread-safe.
 */
final class KeyTable {
    private static final SecureRandom RANDOM = new SecureRandom();

    private final ArrayDeque<Integer> freeIndexes = new ArrayDeque<>();
    private volatile AtomicReferenceArray<@Nullable Key> entries = new AtomicReferenceArray<>(64);
    private int entriesUsed;

    /** Exposed memory, which is touched only between {@link #enter} and {@link #leave}. */
    final class Key implements Exposure {
        final MemorySegment memory;
        final @Nullable DeviceMemory device;
        final Access access;
        private final RemoteKey.Tcp key;
        private final StampedLock users = new StampedLock();
        private final Leaks.Tracked tracked = Leaks.track("a tcp key");
        private volatile boolean revoked;
        private volatile LongPredicate notifier = _ -> false;

        private Key(int index, MemorySegment memory, @Nullable DeviceMemory device, Access access) {
            this.device = device;
            this.key = new RemoteKey.Tcp(index, RANDOM.nextLong(), true);
            this.memory = memory;
            this.access = access;
        }

        /** Returns zero if the key has been revoked, or else a stamp for {@link #leave}, which must follow soon. */
        long enter() {
            return revoked ? 0 : users.tryReadLock();
        }

        void leave(long stamp) {
            users.unlockRead(stamp);
        }

        /** Applies a signal whose sender may write, between {@link #enter} and {@link #leave}, unless it is wrong in any way. */
        void apply(SignalBody signal, long offset) {
            if (signal.kind() == SignalKind.NOTIFICATION) {
                if (notifier.test(signal.operand())) {
                    signal.markApplied(0);
                }
            } else if (access == Access.READ_WRITE && device == null && Atomic.fits(memory, offset)) {
                signal.markApplied(Atomic.apply(signal.kind(), memory, offset, signal.operand(), signal.desired()));
            }
        }

        /** Throws a fault, unless the user has closed the memory's arena. That refuses one request, and spares the others. */
        void requireArenaClosed(IllegalStateException fault) {
            if (memory.scope().isAlive()) {
                throw fault;
            }
        }

        @Override
        public void passNotificationsTo(LongPredicate taker) {
            notifier = taker;
        }

        @Override
        public RemoteKey key() {
            return key;
        }

        @Override
        public @Nullable String way() {
            return OwnerStaging.way(device);
        }

        @Override
        public synchronized void close() {
            if (!revoked) {
                revoked = true;
                // Waits for the threads that are using the memory. The lock is never released.
                users.asWriteLock().lock();
                remove(key.index());
                tracked.close();
            }
        }
    }

    synchronized Key add(MemorySegment memory, @Nullable DeviceMemory device, Access access) {
        int index = freeIndexes.isEmpty() ? entriesUsed++ : freeIndexes.removeLast();
        if (index == entries.length()) {
            AtomicReferenceArray<@Nullable Key> grown = new AtomicReferenceArray<>(2 * index);
            for (int each = 0; each < index; each++) {
                grown.set(each, entries.get(each));
            }
            entries = grown;
        }
        Key key = new Key(index, memory, device, access);
        entries.set(index, key);
        return key;
    }

    private synchronized void remove(int index) {
        entries.set(index, null);
        freeIndexes.addLast(index);
    }

    @Nullable
    Key find(int index, long secret) {
        AtomicReferenceArray<@Nullable Key> table = entries;
        Key key = index >= 0 && index < table.length() ? table.get(index) : null;
        return key != null && key.key.secret() == secret ? key : null;
    }

    void revokeAll() {
        AtomicReferenceArray<@Nullable Key> table = entries;
        for (int index = 0; index < table.length(); index++) {
            Key key = table.get(index);
            if (key != null) {
                key.close();
            }
        }
    }
}
