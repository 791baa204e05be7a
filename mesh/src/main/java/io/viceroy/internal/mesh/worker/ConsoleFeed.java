package io.viceroy.internal.mesh.worker;

import io.viceroy.internal.mesh.detection.UnreachableMembers;
import io.viceroy.internal.mesh.protocol.Envelope;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * Sends a worker's output to its controller, one message at a time. Whoever writes never waits, so lines are dropped and
 * counted if the controller falls far behind. Thread-safe.
 */
final class ConsoleFeed {
    /** With the longest line on top and three bytes for a character, this fits in a frame. */
    private static final int CHARACTERS_IN_A_MESSAGE = 48_000;

    private static final int MOST_WAITING_CHARACTERS = 4_000_000;

    /** What a line costs beyond its text. */
    private static final int OVERHEAD_CHARACTERS = 8;

    private final Deque<Envelope.Line> waiting = new ArrayDeque<>();
    private @Nullable Consumer<List<Envelope.Line>> controller;
    private int waitingCharacters;
    private long dropped;

    /** How long the last message has been unanswered, or -1 if it is not. */
    private int unansweredTicks = -1;

    synchronized void sendTo(Consumer<List<Envelope.Line>> newController) {
        controller = newController;
    }

    /** Lines that are written before a controller has come stay on this worker's own console. */
    synchronized void add(Envelope.Line line) {
        if (controller == null) {
            return;
        }
        if (dropped > 0 || waitingCharacters > MOST_WAITING_CHARACTERS) {
            dropped++;
            return;
        }
        queue(line);
        if (unansweredTicks < 0) {
            sendNext();
        }
    }

    /** The controller has printed the last message. */
    synchronized void sendNext() {
        List<Envelope.Line> lines = new ArrayList<>();
        int rest = waitingCharacters - CHARACTERS_IN_A_MESSAGE;
        while (!waiting.isEmpty() && waitingCharacters > rest) {
            lines.add(waiting.remove());
            waitingCharacters -= costOf(lines.getLast());
        }
        if (dropped > 0) {
            queue(new Envelope.Line("viceroy: " + dropped + " lines are only on the worker's own console", true));
            dropped = 0;
        }
        unansweredTicks = lines.isEmpty() ? -1 : 0;
        if (controller != null && !lines.isEmpty()) {
            controller.accept(lines);
        }
    }

    /** A broken connection may have lost a message or its answer. */
    synchronized void tick() {
        if (unansweredTicks >= 0 && ++unansweredTicks >= UnreachableMembers.TICKS_TO_DETECT) {
            sendNext();
        }
    }

    synchronized void flush() {
        while (!waiting.isEmpty()) {
            sendNext();
        }
    }

    private void queue(Envelope.Line line) {
        waiting.add(line);
        waitingCharacters += costOf(line);
    }

    private static int costOf(Envelope.Line line) {
        return line.text().length() + OVERHEAD_CHARACTERS;
    }
}
