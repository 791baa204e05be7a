package io.viceroy.internal.transport.shm;

import static java.lang.foreign.ValueLayout.JAVA_LONG;

import io.viceroy.internal.linux.MemoryFile;
import io.viceroy.internal.linux.NativeException;
import io.viceroy.internal.protocol.ConnectionInfo;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.VarHandle;
import java.util.BitSet;
import java.util.UUID;
import java.util.concurrent.locks.LockSupport;

/**
 * A memory file that one domain writes and its peers read: its {@link Lifeline}, then a flag for each of its ends of a
 * channel. A flag's word holds its ticket while it is lowered, and one more while it is raised. Any other value means
 * that the flag is gone, so its place can be used again at once. A flag has spare words too, one for each thread that
 * copies beside the channel, and a word for {@linkplain Flag#HANDLES IPC handles}. Thread-safe.
 */
final class FlagFile implements AutoCloseable {
    static final VarHandle WORD = JAVA_LONG.varHandle();

    static final int WORDS = 16;

    /** Two cache lines, since processors fetch them in pairs. */
    static final long WORD_SPACING = 128;

    private static final long PAUSE_NANOS = 50_000;
    static final long FLAG_BYTES = WORDS * WORD_SPACING;

    private static final int MOST_FLAGS = 1 << 17;

    private final UUID mark = UUID.randomUUID();
    private final MemoryFile file = MemoryFile.create(fileName(mark), offset(MOST_FLAGS));
    private final GuardedMapping mapping;
    private final Lifeline lifeline;
    private final BitSet taken = new BitSet();
    private long lastTicket;

    FlagFile() throws IOException {
        GuardedMapping mapped = null;
        try {
            file.reserve(0, Lifeline.BYTES);
            mapped = new GuardedMapping(file.map());
            lifeline = new Lifeline(mapped.segment());
            mapping = mapped;
        } catch (IOException e) {
            if (mapped != null) {
                mapped.close();
            }
            file.close();
            throw e;
        }
    }

    static String fileName(UUID mark) {
        return "viceroy-board-" + mark;
    }

    static long offset(int index) {
        return (index + 1L) * FLAG_BYTES;
    }

    synchronized Flag newFlag() {
        int index = taken.nextClearBit(0);
        if (index == MOST_FLAGS) {
            throw new ViceroyException(Kind.OUT_OF_RESOURCES, "a node has at most " + MOST_FLAGS + " shm channels");
        }
        try {
            file.reserve(offset(index), FLAG_BYTES);
        } catch (NativeException e) {
            throw new ViceroyException(Kind.OUT_OF_RESOURCES, "cannot make an shm channel: " + e.getMessage(), e);
        }
        taken.set(index);
        lastTicket += 2;
        return new Flag(index, lastTicket);
    }

    private synchronized void recycle(int index) {
        taken.clear(index);
    }

    @Override
    public void close() {
        lifeline.close();
        mapping.close();
        file.close();
    }

    /** This end's word of a channel: the client raises it while it copies, and the owner raises it to fence. */
    final class Flag {
        static final int MAIN = 0;

        /**
         * Raised while an IPC handle closes, which waits for the device's kernels. While others are only open, it holds
         * the negated ticket. It is no spare, as those are held briefly.
         */
        static final int HANDLES = WORDS - 1;

        private final ConnectionInfo.Shm info;
        private final MemorySegment memory = mapping.segment();
        private final long offset;
        private final long ticket;

        /** Busy threads keep their words raised nearly all the time, so waiting for a gap could take seconds. */
        private volatile boolean sparesWithheld;

        private int openHandles;
        private int closingHandles;

        private Flag(int index, long ticket) {
            this.ticket = ticket;
            info = new ConnectionInfo.Shm(ProcessHandle.current().pid(), file.descriptor(), mark, index, ticket);
            offset = offset(index);
            for (int word = 0; word < WORDS; word++) {
                WORD.setVolatile(memory, at(word), ticket);
            }
        }

        ConnectionInfo info() {
            return info;
        }

        /**
         * Raises a word unless it is raised or gone. This is a full memory barrier, so when both ends raise their own
         * flag and then read the other's, at least one of them sees it raised.
         */
        boolean raise(int word) {
            return WORD.compareAndSet(memory, at(word), ticket, ticket + 1);
        }

        /** Raises a spare word and returns it, or returns {@link #MAIN} if none can be had. */
        int raiseSpare() {
            if (sparesWithheld) {
                return MAIN;
            }
            int first = (int) Thread.currentThread().threadId();
            for (int tried = 0; tried < WORDS; tried++) {
                int word = (first + tried) & (WORDS - 1);
                if (word != MAIN && word != HANDLES && raise(word)) {
                    return word;
                }
            }
            return MAIN;
        }

        /** Whoever sees the flag lowered sees all that was written while it was raised. */
        void lower(int word) {
            WORD.setRelease(memory, at(word), ticket);
        }

        /** Waits for the copies under spare words that began before this call. They are short. */
        synchronized void awaitSpares() {
            sparesWithheld = true;
            try {
                for (int word = MAIN + 1; word < HANDLES; word++) {
                    while ((long) WORD.getVolatile(memory, at(word)) != ticket) {
                        LockSupport.parkNanos(PAUSE_NANOS);
                    }
                }
            } finally {
                sparesWithheld = false;
            }
        }

        /** Waits for this end's copies, which are short, and lets no new one begin. */
        void raiseAll() {
            for (int word = 0; word < HANDLES; word++) {
                while (!raise(word)) {
                    LockSupport.parkNanos(PAUSE_NANOS);
                }
            }
        }

        synchronized void handleOpens() {
            openHandles++;
            showHandles();
        }

        /** The owner frees nothing from here until {@link #handleHasClosed}, even if it fences. */
        synchronized void handleCloses() {
            openHandles--;
            closingHandles++;
            showHandles();
        }

        synchronized void handleHasClosed() {
            closingHandles--;
            showHandles();
        }

        private void showHandles() {
            WORD.setVolatile(memory, at(HANDLES), closingHandles > 0 ? ticket + 1 : openHandles > 0 ? -ticket : ticket);
        }

        /** Removes a flag that the caller has raised, once no handle is closing. */
        void remove() {
            while (isClosingHandles()) {
                LockSupport.parkNanos(PAUSE_NANOS);
            }
            for (int word = 0; word < WORDS; word++) {
                WORD.setVolatile(memory, at(word), 0L);
            }
            recycle(info.index());
        }

        private synchronized boolean isClosingHandles() {
            return closingHandles > 0;
        }

        private long at(int word) {
            return offset + word * WORD_SPACING;
        }
    }
}
