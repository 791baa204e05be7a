package io.viceroy.internal.transport.shm;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import io.viceroy.internal.protocol.ConnectionInfo;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.nio.file.AccessDeniedException;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;

/**
 * The other end's {@linkplain FlagFile.Flag flag}. A dead process has no flag. Reading a live process's flag takes no
 * system call.
 */
final class PeerFlag implements AutoCloseable {
    private final PeerFiles.Use flagFile;
    private final MemorySegment memory;
    private final long pid;
    private final Optional<ProcessHandle> process;
    private final long offset;
    private final long ticket;

    private PeerFlag(PeerFiles.Use flagFile, ConnectionInfo.Shm info) {
        this.flagFile = flagFile;
        memory = flagFile.segment();
        pid = info.pid();
        process = ProcessHandle.of(pid);
        offset = FlagFile.offset(info.index());
        ticket = info.ticket();
    }

    /** @throws ViceroyException of the kind {@code REFUSED} if this process cannot see that flag */
    static PeerFlag of(ConnectionInfo peer, PeerFiles files) {
        if (!(peer instanceof ConnectionInfo.Shm info)) {
            throw refused("the peer's end is " + peer.transport() + ", not shm");
        }
        PeerFlag flag;
        try {
            flag = new PeerFlag(files.map(info.pid(), info.descriptor(), FlagFile.fileName(info.mark()), false), info);
        } catch (NoSuchFileException e) {
            throw refused("shm needs both processes on one host and in one PID namespace");
        } catch (AccessDeniedException e) {
            throw refused("shm needs both processes on one host and of one user: " + e.getFile() + " cannot be read");
        } catch (IOException e) {
            throw PeerFiles.cannotMap(e);
        }
        if (flag.offset > flag.memory.byteSize() - FlagFile.FLAG_BYTES || flag.isGone()) {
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
        return word(FlagFile.Flag.MAIN) == ticket && isAlive();
    }

    /**
     * A process that is killed drops its lifeline at once, but what it has queued on a GPU runs until it has exited.
     */
    boolean isRaised() {
        for (int word = 0; word < FlagFile.WORDS; word++) {
            if (word(word) == ticket + 1) {
                return isAlive() || process.filter(PeerFlag::isExiting).isPresent();
            }
        }
        return false;
    }

    /** Returns whether the peer has IPC handles that are open or closing. */
    boolean holdsHandles() {
        long word = word(FlagFile.Flag.HANDLES);
        return (word == -ticket || word == ticket + 1) && isAlive();
    }

    /** To the JDK a process lives until its parent has reaped it, which may be never. */
    private static boolean isExiting(ProcessHandle process) {
        try {
            List<String> status =
                    Files.readAllLines(Path.of("/proc", Long.toString(process.pid()), "status"), ISO_8859_1);
            return process.isAlive() && !status.containsAll(List.of("State:\tZ (zombie)", "Threads:\t1"));
        } catch (IOException reaped) {
            return false;
        }
    }

    boolean isGone() {
        long word = word(FlagFile.Flag.MAIN);
        return (word != ticket && word != ticket + 1) || !isAlive();
    }

    boolean isAlive() {
        return Lifeline.isHeld(memory);
    }

    private long word(int index) {
        return (long) FlagFile.WORD.getVolatile(memory, offset + index * FlagFile.WORD_SPACING);
    }

    @Override
    public void close() {
        flagFile.close();
    }
}
