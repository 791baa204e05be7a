package io.viceroy.simulation;

import io.viceroy.internal.export.Exported;
import io.viceroy.internal.session.Signal;
import java.util.stream.IntStream;

/** Counts how often each signal to one export has taken effect: an atomic in two bits of its own, a notification by tag. */
final class Effects {
    private static final int MAX_SIGNALS = Long.SIZE / 2;

    private final long[] word;
    private final Exported export;
    private final long[] notifications = new long[MAX_SIGNALS];

    Effects(long[] word, Exported export) {
        this.word = word;
        this.export = export;
    }

    Signal atomic(int index) {
        return Signal.fetchAndAdd(export.handle(), 1L << (2 * index));
    }

    Signal notification(int index) {
        return Signal.notification(export.handle(), index);
    }

    long of(int index) {
        notifications[index] += export.notifications().takeAll(index);
        return notifications[index] + within(word[0], index);
    }

    /** Returns how often a value of the word says that an atomic had been applied. */
    static long within(long value, int index) {
        return (value >>> (2 * index)) & 3;
    }

    long total() {
        return IntStream.range(0, MAX_SIGNALS).mapToLong(this::of).sum();
    }
}
