package io.viceroy;

import io.viceroy.internal.engine.DataSignals;
import io.viceroy.internal.error.FailureDetails;
import io.viceroy.internal.node.Node;
import io.viceroy.internal.runtime.Environment;
import io.viceroy.internal.runtime.concurrent.Futures;
import io.viceroy.internal.runtime.failure.Failures;
import io.viceroy.internal.session.PeerRequest;
import io.viceroy.internal.session.Signal;
import io.viceroy.internal.signal.SignalDeclined;
import io.viceroy.internal.signal.SignalKind;
import io.viceroy.internal.text.Address;
import io.viceroy.wire.RemoteTensor;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/** Sends notifications and atomics: on the data path where a route is cached for them, or else by the control link. Thread-safe. */
final class Signaller {
    private final Control control;
    private final Environment environment;
    private final DataSignals dataPath;

    Signaller(Control control, Node node) {
        this.control = control;
        this.environment = node.environment();
        this.dataPath = node.engine().signals();
    }

    /** Allocates nothing once it is warm. */
    long await(SignalKind kind, RemoteTensor handle, long operand, long desired, @Nullable Duration limit) {
        long offset = Signal.checkedOffset(kind, handle);
        Deadline deadline = Deadline.ofCall(limit);
        try {
            return dataPath.run(kind, handle, offset, operand, desired, Deadline.timeForCall(limit));
        } catch (SignalDeclined _) {
            Signal signal = new Signal(kind, handle, operand, desired);
            if (!failsIfInterrupted(signal)) {
                sendOnLink(signal, orTimeout(Deadline.timeLeft(deadline)));
            }
            asTransfer(List.of(signal)).await();
            return signal.outcome().resultNow();
        }
    }

    Transfer startAll(List<Signal> signals, @Nullable Duration deadline) {
        signals.forEach(signal -> start(signal, deadline));
        return asTransfer(signals);
    }

    Signal start(Signal signal, @Nullable Duration limit) {
        Deadline deadline = Deadline.in(orTimeout(limit));
        if (!failsIfInterrupted(signal)) {
            signal.tryDataPath(dataPath, orTimeout(limit), () -> sendOnLink(signal, deadline.remaining()));
        }
        return signal;
    }

    private static boolean failsIfInterrupted(Signal signal) {
        boolean isInterrupted = Thread.currentThread().isInterrupted();
        if (isInterrupted) {
            signal.fail(Failures.interrupted());
        }
        return isInterrupted;
    }

    private Duration orTimeout(@Nullable Duration limit) {
        return limit != null ? limit : environment.settings().timeout();
    }

    private void sendOnLink(Signal signal, Duration deadline) {
        if (deadline.isZero()) {
            signal.fail(Failures.deadlinePassed());
            return;
        }
        signal.failAfter(environment, deadline);
        Futures.onEnd(
                control.<Long>ask(
                        Address.parse(signal.handle().owner()), null, reply -> new PeerRequest.Send(signal, reply)),
                (_, failure) -> {
                    if (failure != null) {
                        signal.fail(Failures.typed(failure, Kind.CLOSED));
                    } else {
                        dataPath.prepare(signal.kind(), signal.handle());
                    }
                });
    }

    private static Transfer asTransfer(List<Signal> signals) {
        CompletableFuture<?> all =
                CompletableFuture.allOf(signals.stream().map(Signal::outcome).toArray(CompletableFuture<?>[]::new));
        return new Transfer(
                        all.<@Nullable Void>thenApply(_ -> null),
                        cause -> signals.forEach(signal -> signal.fail(cause)))
                .finishing(failure -> {
                    if (failure != null) {
                        throw signals.stream().allMatch(Signaller::hadNoEffect)
                                ? failure
                                : FailureDetails.withUnknownOutcome(failure);
                    }
                });
    }

    private static boolean hadNoEffect(Signal signal) {
        return signal.outcome().isCompletedExceptionally()
                && signal.outcome().exceptionNow() instanceof ViceroyException failure
                && !failure.outcomeUnknown();
    }
}
