package io.viceroy.internal.session;

import io.viceroy.internal.engine.Abortable;
import io.viceroy.internal.engine.DataSignals;
import io.viceroy.internal.error.FailureDetails;
import io.viceroy.internal.protocol.Message;
import io.viceroy.internal.runtime.Environment;
import io.viceroy.internal.runtime.concurrent.Futures;
import io.viceroy.internal.runtime.failure.Failures;
import io.viceroy.internal.runtime.time.Alarm;
import io.viceroy.internal.signal.SignalDeclined;
import io.viceroy.internal.signal.SignalKind;
import io.viceroy.wire.Access;
import io.viceroy.wire.DType;
import io.viceroy.wire.Layout;
import io.viceroy.wire.RemoteTensor;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/**
 * One notification or atomic, at its sender. It is sent at most once. If it fails between then and its answer, it is
 * treated like a lost write: its outcome is unknown, and later transfers are held back before the caller hears of it. Thread-safe.
 */
public final class Signal {
    private final SignalKind kind;
    private final RemoteTensor handle;
    private final long offset;
    private final long operand;
    private final long desired;
    private final CompletableFuture<Long> outcome = new CompletableFuture<>();
    private @Nullable Runnable onLoss;
    private @Nullable Abortable transfer;
    private @Nullable ViceroyException abortCause;
    private boolean ended;

    public Signal(SignalKind kind, RemoteTensor handle, long operand, long desired) {
        this.kind = kind;
        this.handle = handle;
        this.offset = checkedOffset(kind, handle);
        this.operand = operand;
        this.desired = desired;
    }

    public static Signal notification(RemoteTensor export, long tag) {
        return new Signal(SignalKind.NOTIFICATION, export, tag, 0);
    }

    public static Signal fetchAndAdd(RemoteTensor word, long addend) {
        return new Signal(SignalKind.FETCH_AND_ADD, word, addend, 0);
    }

    public static Signal compareAndSwap(RemoteTensor word, long expected, long desired) {
        return new Signal(SignalKind.COMPARE_AND_SWAP, word, expected, desired);
    }

    /** Checks that a handle suits a kind of signal, and returns where an atomic's word lies in the export. */
    public static long checkedOffset(SignalKind kind, RemoteTensor handle) {
        long offset = kind == SignalKind.NOTIFICATION ? 0 : offsetOf(handle);
        checkWritable(handle);
        return offset;
    }

    public static void checkWritable(RemoteTensor handle) {
        if (handle.access() != Access.READ_WRITE) {
            throw FailureDetails.at(
                    new ViceroyException(Kind.REFUSED, "either the export or this node's token is read-only"),
                    handle.owner(),
                    handle.name());
        }
    }

    private static long offsetOf(RemoteTensor word) {
        Layout layout = word.layout();
        DType dtype = layout.dtype();
        boolean isInteger = dtype == DType.I64 || dtype == DType.U64 || (dtype == DType.U8 && layout.rank() == 1);
        if (!isInteger || layout.byteSize() != Long.BYTES || !layout.isContiguous()) {
            throw FailureDetails.at(
                    Failures.misuse(
                            "an atomic takes one I64 or U64, or 8 adjacent bytes of a plain buffer, not " + layout),
                    word.owner(),
                    word.name());
        }
        return layout.offset() * (dtype.bits() / Byte.SIZE);
    }

    public SignalKind kind() {
        return kind;
    }

    /**
     * Tries the data path, whose transfer then keeps the deadline and decides the outcome.
     *
     * @param whenDeclined runs if the signal has had no effect there, and must not block
     */
    public void tryDataPath(DataSignals signals, Duration deadline, Runnable whenDeclined) {
        DataSignals.Submitted submitted;
        try {
            submitted = signals.submit(kind, handle, offset, operand, desired, deadline);
        } catch (SignalDeclined _) {
            whenDeclined.run();
            return;
        } catch (ViceroyException e) {
            fail(e);
            return;
        }
        synchronized (this) {
            transfer = submitted.transfer().operation();
        }
        Futures.onEnd(submitted.transfer().completion(), (_, failure) -> {
            ViceroyException aborted =
                    leaveDataPath(failure != null || submitted.body().isApplied());
            if (failure != null) {
                completeWith(Failures.typed(failure, Kind.PEER_LOST));
            } else if (submitted.body().isApplied()) {
                outcome.complete(submitted.body().found());
            } else if (aborted != null) {
                fail(aborted);
            } else {
                whenDeclined.run();
            }
        });
    }

    /** Ends the signal in the same step, or a cancellation in between would say that it has had no effect. */
    private synchronized @Nullable ViceroyException leaveDataPath(boolean isOver) {
        transfer = null;
        ended = isOver;
        return abortCause;
    }

    public RemoteTensor handle() {
        return handle;
    }

    /** Returns what an atomic found, or zero for a notification. */
    public CompletableFuture<Long> outcome() {
        return outcome;
    }

    public void failAfter(Environment environment, Duration deadline) {
        Alarm alarm = environment.after(
                deadline,
                () -> fail(new ViceroyException(Kind.TIMEOUT, "not done within " + Failures.words(deadline))));
        Futures.onEnd(outcome, (_, _) -> alarm.cancel());
    }

    /** Returns the message to send, or null if the signal has ended and so must not be sent. */
    synchronized Message.@Nullable Signal depart(long number, Runnable onLoss) {
        this.onLoss = onLoss;
        if (ended) {
            return null;
        }
        return switch (kind) {
            case NOTIFICATION -> new Message.Notify(number, handle.id(), operand);
            case FETCH_AND_ADD -> new Message.FetchAndAdd(number, handle.id(), offset, operand);
            case COMPARE_AND_SWAP -> new Message.CompareAndSwap(number, handle.id(), offset, operand, desired);
        };
    }

    void answered(Message.Reply reply) {
        switch (reply) {
            case Message.Applied(var _, long previous) -> {
                if (end()) {
                    outcome.complete(previous);
                }
            }
            case Message.Failed failed -> {
                if (end()) {
                    completeWith(failed.problem().toException());
                }
            }
            default -> fail(new ViceroyException(Kind.REFUSED, "the owner's reply does not fit the request"));
        }
    }

    /** Ends the signal without the owner's word, unless it has ended. One on the data path ends with its transfer. */
    public void fail(ViceroyException cause) {
        Runnable lost;
        Abortable running;
        synchronized (this) {
            running = transfer;
            if (running != null) {
                abortCause = cause;
            } else if (!end()) {
                return;
            }
            lost = onLoss;
        }
        if (running != null) {
            running.abort(cause);
            return;
        }
        if (lost != null) {
            lost.run();
        }
        completeWith(lost == null ? cause : FailureDetails.withUnknownOutcome(cause));
    }

    private synchronized boolean end() {
        boolean isFirst = !ended;
        ended = true;
        return isFirst;
    }

    private void completeWith(ViceroyException failure) {
        outcome.completeExceptionally(FailureDetails.at(failure, handle.owner(), handle.name()));
    }
}
