package io.viceroy.internal.directory;

import static java.util.Objects.requireNonNull;

import io.viceroy.internal.protocol.Entry.Progress;
import io.viceroy.internal.protocol.Relay;
import io.viceroy.internal.runtime.Environment;
import io.viceroy.internal.runtime.actor.Machine;
import io.viceroy.internal.runtime.actor.Mailbox;
import io.viceroy.internal.runtime.concurrent.Futures;
import io.viceroy.internal.runtime.failure.Failures;
import io.viceroy.internal.runtime.time.Alarm;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/**
 * Fills one reader with one version, stretch by stretch, from the sources that the directory names. It goes on from where
 * it was when they change or fail.
 *
 * <p>A stretch counts only once its sources' stamps have been read after its last byte. Only then does the reader's own fill
 * mark pass it, so a version stays whole across any number of relays. And no stretch is asked of a new feed before every
 * read from the old one has ended, as late bytes of another version could otherwise land on good ones.
 */
public final class Fill implements Machine<Fill.Event> {
    /** The fill mark of a reader that has all of a version. */
    public static final int FULL = 1 << 20;

    static final Duration REPORT_PERIOD = Duration.ofMillis(200);

    static final int STRETCHES_IN_FLIGHT = 3;

    /** Reaching a source takes a greeting and a handshake, which cost more than a stretch. */
    private static final int PATIENCES_TO_OPEN = 4;

    /** How many report periods a reader does without the directory, or without a feed, before it acts on that. */
    private static final int QUIET_PERIODS = 5;

    private static final Duration SHORTEST_POLL = Duration.ofMillis(1);
    private static final Duration LONGEST_POLL = Duration.ofMillis(8);

    /** The reader's memory and its way to sources. No method may block. */
    public interface Reader {
        /**
         * Plans to read from some relays, and from publishers what those lack. It fails with {@link SourceLost} if it cannot
         * reach one, and otherwise if too few are left.
         */
        CompletableFuture<Feed> open(List<Relay> relays, Map<UUID, ViceroyException> lost, Duration patience);

        /** Returns the mark at which a stretch of about so many bytes ends. It is above {@code from}. */
        int stretchEnd(int from, long bytes);

        void raiseMark(int mark);

        /** Tells the directory, whose answer comes as {@link Advised} or {@link Unadvised}. */
        void report(Status status);
    }

    /** The part of a reader's entry that changes. */
    public record Status(Progress progress, List<UUID> unused, List<UUID> lost) {}

    public sealed interface Event {}

    public record Start() implements Event {}

    public record Advised(List<Relay> sources) implements Event {}

    /** Says that the directory cannot be reached. */
    public record Unadvised() implements Event {}

    /** Ends the fill, once nothing touches the reader's memory any more. */
    public record Stop(ViceroyException cause) implements Event {}

    private record Opened(
            Opening opening, @Nullable Feed feed, @Nullable Throwable failure) implements Event {}

    private record ReadEnded(Stretch stretch, @Nullable Throwable failure) implements Event {}

    private record Checked(
            int vouchedFor,
            @Nullable Integer mark,
            @Nullable Throwable failure) implements Event {}

    private record PollDue() implements Event {}

    private record ReportDue() implements Event {}

    private record Opening(CompletableFuture<Feed> feed, long startNanos) {}

    private static final class Stretch {
        final int end;
        final long allowedBytes;
        final boolean isFull;
        final long postedNanos;
        final List<Feed.Read> reads;
        int unfinished;

        Stretch(int end, long allowedBytes, boolean isFull, long postedNanos, List<Feed.Read> reads) {
            this.end = end;
            this.allowedBytes = allowedBytes;
            this.isFull = isFull;
            this.postedNanos = postedNanos;
            this.reads = reads;
            this.unfinished = reads.size();
        }
    }

    private final Environment environment;
    private final Mailbox<Event> self;
    private final Reader reader;
    private final Pace pace;
    private final int blockBytes;
    private final CompletableFuture<Boolean> ended = new CompletableFuture<>();
    private final Advice advice = new Advice();
    private final Gauge gauge = new Gauge();
    private final ArrayDeque<Stretch> inFlight = new ArrayDeque<>();

    // Marks, each at least as high as the one before: vouched for, arrived, asked for, and held by the sources.
    private int filled;
    private int arrived;
    private int posted;
    private int available;

    private @Nullable Feed feed;
    private @Nullable Feed nextFeed;
    private @Nullable Opening opening;
    private boolean isFeedBroken;
    private boolean isChecking;
    private boolean hasChecked;
    private boolean isPausing;
    private boolean hasTimedOut;
    private Duration poll = SHORTEST_POLL;
    private Alarm nextReport = Alarm.NONE;
    private Progress progress = Progress.STARTING;
    private int filledAtLastReport;
    private int periodsWithNoProgress;
    private @Nullable ViceroyException failure;

    /** @param filled how much of this very version the reader has already */
    public Fill(Environment environment, Mailbox<Event> self, Reader reader, Pace pace, int blockBytes, int filled) {
        this.environment = environment;
        this.self = self;
        this.reader = reader;
        this.pace = pace;
        this.blockBytes = blockBytes;
        this.filled = filled;
        this.filledAtLastReport = filled;
    }

    /** Returns what completes once nothing touches the reader's memory any more, and fails unless that is full. */
    public CompletableFuture<Boolean> ended() {
        return ended;
    }

    @Override
    public boolean isOver() {
        return ended.isDone();
    }

    @Override
    public void receive(Event event) {
        switch (event) {
            case Start _ -> reportAndRepeat();
            case ReportDue _ -> review();
            case Advised(List<Relay> sources) -> advice.take(sources);
            case Unadvised _ -> advice.doWithout();
            case Stop(ViceroyException cause) -> stop(cause);
            case Opened(Opening which, Feed opened, Throwable cause) -> {
                if (which.equals(opening)) {
                    opened(opened, cause);
                }
            }
            case ReadEnded(Stretch stretch, Throwable cause) -> readEnded(stretch, cause);
            case Checked(int vouchedFor, Integer mark, Throwable cause) -> checked(vouchedFor, mark, cause);
            case PollDue _ -> isPausing = false;
        }
        advance();
    }

    @Override
    public void recover(Event event, Throwable cause) {
        receive(new Stop(Failures.typed(cause, Kind.OUT_OF_RESOURCES)));
    }

    private void advance() {
        boolean isEnding = failure != null || filled == FULL;
        if (feed != null
                && inFlight.isEmpty()
                && !isChecking
                && (isEnding || isFeedBroken || (nextFeed != null && arrived == filled))) {
            feed.close();
            feed = null;
        }
        if (isEnding) {
            if (feed == null) {
                finish();
            }
            return;
        }
        if (feed == null && nextFeed != null) {
            begin(nextFeed);
        }
        // The directory may know sooner than a timeout that a relay is frozen.
        if (opening != null
                && advice.hasChanged()
                && environment.nanoTime() - opening.startNanos >= REPORT_PERIOD.toNanos()) {
            giveUpOpening();
            open();
        }
        if (opening == null && nextFeed == null && advice.callsForOpening(isFeedBroken ? null : feed)) {
            open();
        }
        if (feed != null && !isFeedBroken) {
            drive(feed);
        }
    }

    private void open() {
        Opening begun = new Opening(
                reader.open(advice.follow(), advice.losses(), patience().multipliedBy(PATIENCES_TO_OPEN)),
                environment.nanoTime());
        opening = begun;
        Futures.onEnd(begun.feed, (opened, cause) -> self.tell(new Opened(begun, opened, cause)));
    }

    private void giveUpOpening() {
        if (opening != null) {
            CompletableFuture<?> _ = opening.feed.thenAccept(Feed::close);
            opening = null;
        }
    }

    private void opened(@Nullable Feed opened, @Nullable Throwable cause) {
        opening = null;
        if (cause == null) {
            nextFeed = requireNonNull(opened);
            if (advice.noteUnused(nextFeed)) {
                report();
            }
        } else if (!loseSource(cause) && (feed == null || isFeedBroken)) {
            stop(Failures.typed(cause, Kind.PEER_LOST));
        }
    }

    private void begin(Feed next) {
        feed = next;
        nextFeed = null;
        isFeedBroken = false;
        hasChecked = false;
        arrived = filled;
        posted = filled;
        available = filled;
        pace.restart(blockBytes);
        gauge.restart();
    }

    private void drive(Feed current) {
        // Before more reads, as a check may have to wait for those that were posted earlier.
        if (!isChecking && arrived > filled) {
            check(current);
        }
        // The old sources have other readers by now, and a publisher would send these bytes twice.
        boolean isLeaving = opening != null || nextFeed != null;
        while (!isLeaving && inFlight.size() < STRETCHES_IN_FLIGHT && posted < available) {
            post(current);
        }
        boolean wantsMore = !isLeaving && posted == available && available < FULL && !isPausing;
        if (!isChecking && (arrived > filled || wantsMore)) {
            check(current);
        }
    }

    private void check(Feed current) {
        int vouchedFor = arrived;
        CompletableFuture<Integer> check = current.check(patience().multipliedBy(hasChecked ? 1 : PATIENCES_TO_OPEN));
        isChecking = true;
        Futures.onEnd(check, (mark, cause) -> self.tell(new Checked(vouchedFor, mark, cause)));
    }

    private void post(Feed current) {
        int wanted = reader.stretchEnd(posted, pace.stretchBytes());
        int end = Math.min(wanted, available);
        long nowNanos = environment.nanoTime();
        Stretch stretch =
                new Stretch(end, pace.stretchBytes(), end == wanted, nowNanos, current.read(posted, end, patience()));
        inFlight.addLast(stretch);
        posted = end;
        stretch.reads.forEach(
                read -> Futures.onEnd(read.end(), (_, cause) -> self.tell(new ReadEnded(stretch, cause))));
        takeArrivals();
    }

    private void readEnded(Stretch stretch, @Nullable Throwable cause) {
        stretch.unfinished--;
        if (cause != null) {
            breakFeed(cause);
        } else if (stretch.unfinished == 0) {
            pace.took(environment.nanoTime() - stretch.postedNanos, stretch.allowedBytes, stretch.isFull);
        }
        takeArrivals();
    }

    private void takeArrivals() {
        while (!inFlight.isEmpty() && inFlight.getFirst().unfinished == 0) {
            int end = inFlight.removeFirst().end;
            if (!isFeedBroken) {
                arrived = end;
            }
        }
    }

    private void checked(int vouchedFor, @Nullable Integer mark, @Nullable Throwable cause) {
        isChecking = false;
        if (cause != null) {
            breakFeed(cause);
            return;
        }
        hasChecked = true;
        if (vouchedFor > filled) {
            filled = vouchedFor;
            reader.raiseMark(filled);
        }
        gauge.sample(environment.nanoTime(), filled, requireNonNull(mark));
        if (mark > available) {
            available = mark;
            poll = Collections.max(List.of(poll.dividedBy(2), SHORTEST_POLL));
        } else if (available < FULL && !isPausing) {
            isPausing = true;
            Alarm _ = environment.after(poll, () -> self.tell(new PollDue()));
            poll = Collections.min(List.of(poll.multipliedBy(2), LONGEST_POLL));
        }
    }

    private void breakFeed(Throwable cause) {
        // What fails after the first failure has most likely been cancelled.
        if (!isFeedBroken) {
            abandonFeed();
            if (!loseSource(cause)) {
                stop(Failures.typed(cause, Kind.PEER_LOST));
            }
        }
    }

    private void abandonFeed() {
        isFeedBroken = true;
        inFlight.forEach(stretch -> stretch.reads.forEach(read -> read.cancel().run()));
    }

    /** Returns whether the failure was one source's. */
    private boolean loseSource(Throwable cause) {
        Optional<SourceLost> loss = SourceLost.within(cause);
        loss.ifPresent(lost -> {
            if (lost.failure().kind() == Kind.TIMEOUT) {
                hasTimedOut = true;
                pace.timedOut();
            }
            advice.lose(lost.source(), lost.failure());
            report();
        });
        return loss.isPresent();
    }

    /** Judges the last period, and tells the directory. */
    private void review() {
        periodsWithNoProgress = filled > filledAtLastReport ? 0 : periodsWithNoProgress + 1;
        filledAtLastReport = filled;
        boolean isStuck = periodsWithNoProgress >= QUIET_PERIODS;
        if (feed != null && hasChecked && opening == null && nextFeed == null) {
            progress = gauge.judge();
        } else {
            progress = isStuck && feed == null ? Progress.BEHIND : Progress.STARTING;
        }
        boolean isAlone = advice.notePeriod() >= QUIET_PERIODS;
        if (isAlone) {
            advice.doWithout();
        }
        if (isStuck && feed != null && !isFeedBroken) {
            reconsider(feed.relays(), isAlone);
        }
        reportAndRepeat();
    }

    /** Gives up relays whose fill marks stand still, unless the directory vouches for them. */
    private void reconsider(List<Relay> relays, boolean isAlone) {
        if (isAlone && !relays.isEmpty()) {
            // A frozen relay's memory may still answer, and only the directory can tell it from one that waits.
            ViceroyException stalled = new ViceroyException(Kind.TIMEOUT, "a relay's fill mark stands still");
            relays.forEach(relay -> advice.lose(relay.id(), stalled));
            advice.doWithout();
            abandonFeed();
        } else if (!advice.names(relays)) {
            // The advised feed could not be opened, and these relays may by now be waiting for this reader.
            abandonFeed();
        }
    }

    private void reportAndRepeat() {
        report();
        nextReport = environment.after(REPORT_PERIOD, () -> self.tell(new ReportDue()));
    }

    private void report() {
        reader.report(advice.status(progress));
    }

    private void stop(ViceroyException cause) {
        if (failure == null) {
            failure = cause;
            abandonFeed();
        }
    }

    private void finish() {
        nextReport.cancel();
        if (nextFeed != null) {
            nextFeed.close();
        }
        giveUpOpening();
        if (filled < FULL) {
            ended.completeExceptionally(requireNonNull(failure));
            return;
        }
        if (!hasTimedOut) {
            pace.finishedWithNoTimeout();
        }
        reader.report(new Status(Progress.COMPLETE, List.of(), List.of()));
        ended.complete(true);
    }

    private Duration patience() {
        return pace.patience(blockBytes);
    }
}
