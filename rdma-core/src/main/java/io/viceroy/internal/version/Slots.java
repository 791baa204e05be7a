package io.viceroy.internal.version;

import static io.viceroy.internal.runtime.failure.Failures.misuse;
import static io.viceroy.internal.version.VersionedSet.NO_VERSION;
import static java.util.Objects.requireNonNull;

import io.viceroy.internal.protocol.Commit;
import io.viceroy.internal.protocol.Message;
import io.viceroy.internal.runtime.Environment;
import io.viceroy.internal.runtime.actor.Mailbox;
import io.viceroy.internal.runtime.failure.Failures;
import io.viceroy.internal.runtime.metrics.Counter;
import io.viceroy.internal.runtime.time.Alarm;
import io.viceroy.internal.version.VersionCommand.Begin;
import io.viceroy.internal.version.VersionCommand.Pin;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.time.Duration;
import java.util.Comparator;
import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Which version lies in which slot of a set, and who reads it. Part of the exports actor.
 *
 * <p>A pin is only a courtesy: it makes the publisher wait a while. What keeps a version whole is its slot's stamp, which
 * changes before the first byte is overwritten and which a reader checks after the last byte has been read. That needs
 * nothing of the reader, so one that is frozen or cut off holds nobody up.
 */
final class Slots {
    private static final class Slot {
        final int index;
        final Set<Pin> pins = new HashSet<>();
        long number = NO_VERSION;
        long stamp;
        long committedNanos;
        boolean isRestored;

        Slot(int index) {
            this.index = index;
        }

        Stream<String> readers() {
            return pins.stream().map(Pin::reader);
        }
    }

    /**
     * A publisher that waits for readers.
     *
     * @param oldest the slot that it will overtake, which takes no new readers meanwhile
     */
    private record Wait(Begin begin, Slot oldest, Alarm alarm) {}

    private final VersionedSet set;
    private final Environment environment;
    private final Mailbox<VersionCommand> self;
    private final ReaderLog log;
    private final List<Slot> slots;
    private final Set<Pin> waitingPins = new LinkedHashSet<>();
    private long lastNumber = NO_VERSION;

    /** The request of the one draft, from its wait for a slot until its commit. */
    private @Nullable Begin draft;

    private @Nullable Wait wait;

    Slots(VersionedSet set, Environment environment, Mailbox<VersionCommand> self) {
        this.set = set;
        this.environment = environment;
        this.self = self;
        this.log = new ReaderLog(set.name());
        this.slots = IntStream.range(0, set.slotCount()).mapToObj(Slot::new).toList();
    }

    void begin(Begin begin) {
        if (draft != null && !draft.equals(begin)) {
            throw misuse("a draft is open already for '" + set.name() + "': commit or close it first");
        }
        if (!isReclaim() && begin.number() <= lastNumber) {
            throw misuse(
                    begin.number() < 0
                            ? "a version's number cannot be negative"
                            : "version %d is not after version %d".formatted(begin.number(), lastNumber));
        }
        Optional<Slot> unread = unreadSlot();
        if (unread.isPresent()) {
            take(begin, unread.get());
            return;
        }
        Slot oldest = reusableSlots().findFirst().orElseThrow();
        Duration limit = mayOvertake(begin) ? begin.patience() : requireNonNull(begin.deadline());
        if (limit.isPositive()) {
            log.waits(subject(begin), limit, oldest.number, oldest.readers());
        }
        wait = new Wait(begin, oldest, environment.after(limit, () -> self.tell(new VersionCommand.WaitOver(begin))));
        draft = begin;
    }

    /** Whoever empties a lent slot that holds a version is taking the tensors back. */
    private boolean isReclaim() {
        return set.isLent() && slots.getFirst().number != NO_VERSION;
    }

    private String subject(Begin begin) {
        return isReclaim() ? "the reclaim" : "version " + begin.number();
    }

    private static boolean mayOvertake(Begin begin) {
        return begin.deadline() == null || begin.deadline().compareTo(begin.patience()) >= 0;
    }

    /** Returns the oldest first. The latest version is spared, unless its slot is the only one. */
    private Stream<Slot> reusableSlots() {
        return slots.stream()
                .sorted(Comparator.comparingLong(slot -> slot.number))
                .limit(Math.max(1, slots.size() - 1));
    }

    private Optional<Slot> unreadSlot() {
        return reusableSlots().filter(slot -> slot.pins.isEmpty()).findFirst();
    }

    void endWait(Begin begin) {
        if (wait == null || !wait.begin.equals(begin)) {
            return;
        }
        Slot oldest = wait.oldest;
        if (mayOvertake(begin)) {
            log.overtakes(subject(begin), oldest.number, oldest.readers());
            take(begin, oldest);
        } else {
            fail(
                    begin,
                    new ViceroyException(
                            Kind.TIMEOUT,
                            "at the deadline, %s of '%s' was still waiting for the readers of version %d: %s"
                                    .formatted(
                                            subject(begin),
                                            set.name(),
                                            oldest.number,
                                            ReaderLog.names(oldest.readers()))));
        }
    }

    void cancel(Begin begin) {
        if (wait != null && wait.begin.equals(begin)) {
            fail(begin, Failures.interrupted());
        }
    }

    private void take(Begin begin, Slot slot) {
        long stamp;
        try {
            stamp = set.changeStamp(slot.index);
        } catch (ViceroyException nodeClosed) {
            fail(begin, nodeClosed);
            return;
        }
        environment.counters().add(Counter.READERS_OVERTAKEN, slot.pins.size());
        clearPins(slot);
        slot.stamp = stamp;
        slot.number = NO_VERSION;
        draft = begin;
        begin.reply().complete(slot.index);
        stopWaiting();
    }

    private void fail(Begin begin, ViceroyException cause) {
        draft = null;
        begin.reply().completeExceptionally(cause);
        stopWaiting();
    }

    private void stopWaiting() {
        if (wait != null) {
            wait.alarm.cancel();
            wait = null;
        }
        waitingPins.removeIf(this::settle);
    }

    void commit(VersionCommand.Commit commit) {
        Slot slot = slots.get(commit.slot());
        slot.number = commit.number();
        slot.committedNanos = environment.nanoTime();
        slot.isRestored = commit.isRestored();
        lastNumber = commit.number();
        draft = null;
        commit.reply().complete(true);
        waitingPins.removeIf(this::settle);
    }

    void abandon() {
        draft = null;
    }

    /** Returns every version in a slot, also one that takes no new readers just now, as it may again. */
    List<Commit> commits(long nowNanos) {
        return slots.stream()
                .filter(slot -> slot.number != NO_VERSION)
                .map(slot -> new Commit(slot.number, nowNanos - slot.committedNanos, slot.isRestored))
                .toList();
    }

    List<Long> numbers() {
        return pinnable().map(slot -> slot.number).sorted().toList();
    }

    private Stream<Slot> pinnable() {
        return slots.stream().filter(slot -> slot.number != NO_VERSION && (wait == null || !slot.equals(wait.oldest)));
    }

    void pin(Pin pin) {
        long least = pin.request().least();
        if (!pin.request().waits() && least > lastNumber) {
            throw new ViceroyException(
                    Kind.NOT_FOUND,
                    lastNumber == NO_VERSION
                            ? "no version has been committed yet"
                            : "version %d has not been committed yet; the latest is %d".formatted(least, lastNumber));
        }
        if (!settle(pin)) {
            waitingPins.add(pin);
        }
    }

    /** Grants or fails a pin, or returns false if a later commit may yet suit it. */
    private boolean settle(Pin pin) {
        Message.Pin request = pin.request();
        Slot newest = pinnable()
                .filter(slot -> request.least() <= slot.number && slot.number <= request.most())
                .max(Comparator.comparingLong(slot -> slot.number))
                .orElse(null);
        if (newest != null) {
            if (newest.pins.add(pin)) {
                countPins(1);
            }
            pin.reply().complete(new Message.Pinned(request.request(), newest.number, newest.index, newest.stamp));
        } else if (request.most() <= lastNumber) {
            pin.reply()
                    .completeExceptionally(new ViceroyException(
                            Kind.OVERTAKEN,
                            "the owner is past version %d, and holds %s".formatted(request.most(), numbers())));
        }
        return pin.reply().isDone();
    }

    void unpin(Pin pin) {
        if (waitingPins.contains(pin)) {
            pin.reply().completeExceptionally(new ViceroyException(Kind.CANCELLED, "the reader has stopped waiting"));
            waitingPins.remove(pin);
        }
        for (Slot slot : slots) {
            if (slot.pins.remove(pin)) {
                countPins(-1);
            }
        }
        Wait waiting = wait;
        if (waiting != null) {
            unreadSlot().ifPresent(slot -> take(waiting.begin, slot));
        }
    }

    private void clearPins(Slot slot) {
        countPins(-slot.pins.size());
        slot.pins.clear();
    }

    private void countPins(int change) {
        environment.counters().add(Counter.OPEN_SNAPSHOTS, change);
    }

    void close() {
        slots.forEach(this::clearPins);
        waitingPins.forEach(pin -> pin.reply().completeExceptionally(VersionedSet.gone()));
        waitingPins.clear();
        if (wait != null) {
            fail(wait.begin, set.closed());
        }
    }
}
