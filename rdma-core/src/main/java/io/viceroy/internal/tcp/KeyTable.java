package io.viceroy.internal.tcp;

import io.viceroy.internal.memory.DeviceMemory;
import io.viceroy.internal.protocol.RemoteKey;
import io.viceroy.internal.runtime.Leaks;
import io.viceroy.internal.transport.Exposure;
import io.viceroy.wire.Access;
import java.lang.foreign.MemorySegment;
import java.security.SecureRandom;
import java.util.ArrayDeque;
import java.util.concurrent.atomic.AtomicReferenceArray;
import java.util.concurrent.locks.StampedLock;
import org.jspecify.annotations.Nullable;

/** The keys that peers may show, as a card keeps them. Finding one takes no lock. Thread-safe. */
final class KeyTable {
    private static final SecureRandom RANDOM = new SecureRandom();

    private final ArrayDeque<Integer> freeSlots = new ArrayDeque<>();
    private volatile AtomicReferenceArray<@Nullable Key> slots = new AtomicReferenceArray<>(64);
    private int slotsUsed;

    /** Exposed memory, which is touched only between {@link #enter} and {@link #leave}. */
    final class Key implements Exposure {
        final MemorySegment memory;
        final @Nullable DeviceMemory device;
        final Access access;
        private final RemoteKey.Tcp key;
        private final StampedLock users = new StampedLock();
        private final Leaks.Tracked tracked = Leaks.track("a tcp key");
        private volatile boolean revoked;

        private Key(int slot, MemorySegment memory, @Nullable DeviceMemory device, Access access) {
            this.device = device;
            this.key = new RemoteKey.Tcp(slot, RANDOM.nextLong());
            this.memory = memory;
            this.access = access;
        }

        /** Returns zero if the key has been revoked, or else a stamp to leave with soon. */
        long enter() {
            return revoked ? 0 : users.tryReadLock();
        }

        void leave(long stamp) {
            users.unlockRead(stamp);
        }

        @Override
        public RemoteKey key() {
            return key;
        }

        @Override
        public @Nullable String way() {
            return device == null ? null : device + " is staged through a pinned buffer, as a socket cannot reach it";
        }

        @Override
        public synchronized void close() {
            if (!revoked) {
                revoked = true;
                // Waits for those inside, and is never unlocked.
                users.asWriteLock().lock();
                remove(key.slot());
                tracked.close();
            }
        }
    }

    synchronized Key add(MemorySegment memory, @Nullable DeviceMemory device, Access access) {
        int slot = freeSlots.isEmpty() ? slotsUsed++ : freeSlots.removeLast();
        if (slot == slots.length()) {
            AtomicReferenceArray<@Nullable Key> grown = new AtomicReferenceArray<>(2 * slot);
            for (int each = 0; each < slot; each++) {
                grown.set(each, slots.get(each));
            }
            slots = grown;
        }
        Key key = new Key(slot, memory, device, access);
        slots.set(slot, key);
        return key;
    }

    private synchronized void remove(int slot) {
        slots.set(slot, null);
        freeSlots.addLast(slot);
    }

    @Nullable
    Key find(int slot, long secret) {
        AtomicReferenceArray<@Nullable Key> table = slots;
        Key key = slot >= 0 && slot < table.length() ? table.get(slot) : null;
        return key != null && key.key.secret() == secret ? key : null;
    }

    void revokeAll() {
        AtomicReferenceArray<@Nullable Key> table = slots;
        for (int slot = 0; slot < table.length(); slot++) {
            Key key = table.get(slot);
            if (key != null) {
                key.close();
            }
        }
    }
}
