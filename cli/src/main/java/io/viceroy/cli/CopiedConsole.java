package io.viceroy.cli;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.ByteArrayOutputStream;
import java.io.OutputStream;
import java.io.PrintStream;
import java.util.function.Consumer;

/** Writes to one of the process's own streams, and gives each line to someone else as well. */
final class CopiedConsole extends OutputStream {
    private static final int LONGEST_LINE_BYTES = 15_000;

    private final PrintStream own;
    private final Consumer<String> copy;
    private final ByteArrayOutputStream line = new ByteArrayOutputStream();
    private boolean afterReturn;

    CopiedConsole(PrintStream own, Consumer<String> copy) {
        this.own = own;
        this.copy = copy;
    }

    /** Returns a thread-safe stream to put in the place of the given one. */
    PrintStream printStream() {
        return new PrintStream(this, true, own.charset());
    }

    /** Copies the last line even if nothing has ended it. */
    synchronized void copyRest() {
        if (line.size() > 0) {
            endLine();
        }
    }

    @Override
    public void write(int oneByte) {
        write(new byte[] {(byte) oneByte}, 0, 1);
    }

    @Override
    public void write(byte[] bytes, int offset, int length) {
        own.write(bytes, offset, length);
        // Only now, as the process's own stream may block.
        synchronized (this) {
            for (int i = offset; i < offset + length; i++) {
                take(bytes[i]);
            }
        }
    }

    /** A progress bar ends its lines with a carriage return. */
    private void take(byte next) {
        if (next == '\r' || (next == '\n' && !afterReturn)) {
            endLine();
        } else if (next != '\n') {
            boolean continuesACharacter = (next & 0xC0) == 0x80;
            if (line.size() >= LONGEST_LINE_BYTES + (continuesACharacter ? 3 : 0)) {
                endLine();
            }
            line.write(next);
        }
        afterReturn = next == '\r';
    }

    private void endLine() {
        String text = line.toString(UTF_8);
        line.reset();
        copy.accept(text);
    }

    @Override
    public void flush() {
        own.flush();
    }
}
