package io.viceroy.internal.shm;

import io.viceroy.internal.protocol.ConnectionInfo;
import io.viceroy.internal.runtime.Failures;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.nio.file.AccessDeniedException;
import java.nio.file.NoSuchFileException;

/** The other end's {@linkplain Board.Flag flag}. A dead process has none. Reading it takes no system call. */
final class PeerFlag implements AutoCloseable {
    private final PeerFiles.Use board;
    private final MemorySegment memory;
    private final long pid;
    private final long offset;
    private final long ticket;

    private PeerFlag(PeerFiles.Use board, ConnectionInfo.Shm info) {
        this.board = board;
        memory = board.segment();
        pid = info.pid();
        offset = Board.offset(info.slot());
        ticket = info.ticket();
    }

    /** @throws ViceroyException of the kind {@code REFUSED} if this process cannot see that flag */
    static PeerFlag of(ConnectionInfo peer, PeerFiles files) {
        if (!(peer instanceof ConnectionInfo.Shm info)) {
            throw refused("the peer's end is " + peer.transport() + ", not shm");
        }
        PeerFlag flag;
        try {
            flag = new PeerFlag(files.map(info.pid(), info.descriptor(), Board.fileName(info.mark()), false), info);
        } catch (NoSuchFileException e) {
            throw refused("shm needs both processes on one host and in one PID namespace");
        } catch (AccessDeniedException e) {
            throw refused("shm needs both processes on one host and of one user: " + e.getFile() + " cannot be read");
        } catch (IOException e) {
            throw refused("shm cannot map the peer's memory: " + Failures.words(e));
        }
        if (flag.offset > flag.memory.byteSize() - Board.SLOT_BYTES || flag.isGone()) {
            flag.close();
            throw refused("the peer has closed its end of the shm channel");
        }
        return flag;
    }

    private static ViceroyException refused(String reason) {
        return new ViceroyException(Kind.REFUSED, reason);
    }

    long pid() {
        return pid;
    }

    boolean isLowered() {
        return word() == ticket && isAlive();
    }

    boolean isRaised() {
        for (int word = 0; word < Board.WORDS; word++) {
            if ((long) Board.WORD.getVolatile(memory, offset + word * Board.WORD_SPACING) == ticket + 1) {
                return isAlive();
            }
        }
        return false;
    }

    boolean isGone() {
        long word = word();
        return (word != ticket && word != ticket + 1) || !isAlive();
    }

    boolean isAlive() {
        return Lifeline.isHeld(memory);
    }

    private long word() {
        return (long) Board.WORD.getVolatile(memory, offset);
    }

    @Override
    public void close() {
        board.close();
    }
}
