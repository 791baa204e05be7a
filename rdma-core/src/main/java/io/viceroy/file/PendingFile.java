package io.viceroy.file;

import static java.nio.file.StandardOpenOption.CREATE_NEW;
import static java.nio.file.StandardOpenOption.WRITE;

import java.io.Closeable;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.nio.file.attribute.PosixFileAttributeView;
import java.util.UUID;

/** A file that is written under a hidden name beside its own, and so appears whole or not at all. */
final class PendingFile implements Closeable {
    private final Path target;
    private final Path hidden;
    private final FileChannel channel;

    PendingFile(Path target) throws IOException {
        if (Files.exists(target) && !Files.isRegularFile(target)) {
            throw new IOException("it exists, and is not a regular file");
        }
        this.target = target;
        // Files.createTempFile would ignore the umask.
        this.hidden = target.resolveSibling(".viceroy-" + UUID.randomUUID() + ".partial");
        this.channel = FileChannel.open(hidden, CREATE_NEW, WRITE);
    }

    /** Makes the file as private as the one that it will replace. */
    void inheritPermissions() throws IOException {
        PosixFileAttributeView view = Files.getFileAttributeView(hidden, PosixFileAttributeView.class);
        if (view != null && Files.exists(target)) {
            view.setPermissions(Files.getPosixFilePermissions(target));
        }
    }

    void write(ByteBuffer bytes, long position) throws IOException {
        while (bytes.hasRemaining()) {
            position += channel.write(bytes, position);
        }
    }

    synchronized void commit() throws IOException {
        channel.force(true);
        channel.close();
        Files.move(hidden, target, StandardCopyOption.ATOMIC_MOVE);
    }

    @Override
    public synchronized void close() throws IOException {
        try {
            channel.close();
        } finally {
            Files.deleteIfExists(hidden);
        }
    }
}
