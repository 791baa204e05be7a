package io.viceroy.internal.domain;

import io.viceroy.internal.domain.DomainCommand.Accept;
import io.viceroy.internal.domain.DomainCommand.Close;
import io.viceroy.internal.domain.DomainCommand.Deregistered;
import io.viceroy.internal.domain.DomainCommand.Fence;
import io.viceroy.internal.domain.DomainCommand.MakeKey;
import io.viceroy.internal.domain.DomainCommand.Open;
import io.viceroy.internal.domain.DomainCommand.OpenFailed;
import io.viceroy.internal.domain.DomainCommand.RegisterLocal;
import io.viceroy.internal.domain.DomainCommand.Registered;
import io.viceroy.internal.domain.DomainCommand.Revoke;
import io.viceroy.internal.domain.DomainCommand.ThreadFailed;
import io.viceroy.internal.runtime.Environment;
import io.viceroy.internal.runtime.actor.Machine;
import io.viceroy.internal.runtime.actor.Mailbox;
import io.viceroy.internal.runtime.actor.Question;
import io.viceroy.internal.runtime.concurrent.Futures;
import io.viceroy.internal.runtime.failure.Failures;
import io.viceroy.internal.runtime.failure.Faults;
import io.viceroy.internal.runtime.metrics.Counter;
import java.time.Duration;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The actor of one domain. It opens the device, queues its registrations, supervises its threads and closes it. Every
 * native call runs on a worker thread. Only registrations queue, and large ones apart from small ones, so a slow one delays
 * no accept, no fence and no other export.
 */
final class DomainMachine implements Machine<DomainCommand> {
    static final Duration LONGEST_BACKOFF = Duration.ofSeconds(1);

    private static final Logger log = LoggerFactory.getLogger(DomainMachine.class);
    private static final Duration SHORTEST_BACKOFF = Duration.ofMillis(10);

    private final Environment environment;
    private final Mailbox<DomainCommand> self;
    private final DeviceCalls calls;
    private final Map<UUID, ExportKeys> keysByExport = new HashMap<>();
    private final WorkerQueue small;
    private final WorkerQueue large;
    private @Nullable Question<?> lastOffloaded;
    private Duration backoff = Duration.ZERO;
    private long lastFailureNanos;
    private boolean isOver;

    DomainMachine(Environment environment, Mailbox<DomainCommand> self, DeviceCalls calls) {
        this.environment = environment;
        this.self = self;
        this.calls = calls;
        this.small = new WorkerQueue(environment.blocking(), self);
        this.large = new WorkerQueue(this::runOutsideThePool, self);
    }

    /** With a slow call on each of many NICs, the pool would have no thread left. */
    private void runOutsideThePool(Runnable work) {
        try {
            environment.dedicated().execute(work);
        } catch (OutOfMemoryError noThread) {
            environment.blocking().execute(work);
        }
    }

    @Override
    public void receive(DomainCommand command) {
        switch (command) {
            case Open open -> offloadOnce(environment.blocking(), open, () -> calls.open(open.device()));
            case OpenFailed _ -> isOver = true;
            case Accept accept -> accept(accept);
            case Fence fence -> environment.blocking().execute(() -> Faults.insist(() -> tryToFence(fence)));
            case MakeKey request -> queueKey(request);
            case RegisterLocal request -> enqueue(new LocalRegistration(calls, request));
            case Registered done -> {
                small.finish(done, this::finished);
                large.finish(done, this::finished);
            }
            case Revoke revocation -> revoke(revocation);
            case Deregistered(UUID export) -> keysByExport.remove(export);
            case ThreadFailed failed -> restartLater(failed);
            case Close close -> offload(close.reply(), calls::close);
        }
        small.startWorkers();
        large.startWorkers();
    }

    @Override
    public boolean isOver() {
        return isOver;
    }

    private void accept(Accept request) {
        Executor threads = calls.acceptsSlowly() ? this::runOutsideThePool : environment.blocking();
        offloadOnce(threads, request, () -> calls.accept(request.client(), request.access()));
    }

    /** A step that is repeated must not open a second device, or a second end of a channel. */
    private <T> void offloadOnce(Executor threads, Question<T> question, Callable<T> call) {
        if (!question.equals(lastOffloaded)) {
            Futures.completeOn(threads, question.reply(), call);
            lastOffloaded = question;
        }
    }

    private void offload(CompletableFuture<@Nullable Void> done, Runnable call) {
        Futures.<@Nullable Void>completeOn(environment.blocking(), done, () -> {
            Faults.insist(call);
            return null;
        });
    }

    /** For a worker thread. */
    private void tryToFence(Fence fence) {
        try {
            if (!calls.fence(fence.responder())) {
                environment.after(DeviceCalls.FENCE_RETRY, () -> self.tell(fence));
                return;
            }
        } catch (RuntimeException e) {
            fence.reply().completeExceptionally(e);
            return;
        }
        // The reply goes first, as freeing can take long.
        fence.reply().complete(null);
        calls.unlessClosed(fence.responder()::close);
    }

    private void queueKey(MakeKey request) {
        ExportKeys keys = keysByExport.computeIfAbsent(
                request.bytes().export(), _ -> new ExportKeys(environment, calls, request.bytes()));
        keys.waiting.add(request);
        advance(keys);
    }

    private void revoke(Revoke revocation) {
        ExportKeys keys = keysByExport.get(revocation.export());
        if (keys == null) {
            revocation.reply().complete(null);
        } else {
            Futures.<@Nullable Void>pipe(keys.revoked, revocation.reply());
            keys.isRevoking = true;
            advance(keys);
        }
    }

    private void finished(RegistrationJob job) {
        if (job instanceof ExportKeys keys && !keys.isDeregistering) {
            keys.isRunning = false;
            advance(keys);
        }
    }

    /** An export has one call under way at a time, so a revocation follows the registration that it has to undo. */
    private void advance(ExportKeys keys) {
        if (keys.isRunning || keys.isDeregistering) {
            return;
        }
        if (keys.isRevoking) {
            small.remove(keys);
            large.remove(keys);
            keys.waiting.forEach(request -> request.reply().completeExceptionally(Failures.dropped()));
            Deregistered done = new Deregistered(keys.export());
            Futures.onEnd(keys.revoked, (_, _) -> self.tell(done));
            offload(keys.revoked, keys::close);
            keys.isDeregistering = true;
        } else if (!keys.waiting.isEmpty()) {
            enqueue(keys);
        }
    }

    private void enqueue(RegistrationJob job) {
        if (job.bytes() > WorkerQueue.BATCH_BYTES) {
            // A request that has joined the job may have made it large.
            small.remove(job);
            large.add(job);
        } else {
            small.add(job);
        }
    }

    /** A thread that fails again and again waits ever longer, so that it fills neither a processor nor the log. */
    private void restartLater(ThreadFailed failed) {
        long nowNanos = environment.nanoTime();
        boolean isRepeated = backoff.isPositive() && nowNanos - lastFailureNanos < 2 * LONGEST_BACKOFF.toNanos();
        backoff = isRepeated ? Collections.min(List.of(backoff.multipliedBy(2), LONGEST_BACKOFF)) : SHORTEST_BACKOFF;
        lastFailureNanos = nowNanos;
        environment.after(backoff, () -> failed.reply().complete(null));
        log.warn("The thread {} starts again in {}", failed.role(), Failures.words(backoff));
        environment.counters().add(Counter.THREADS_RESTARTED, 1);
    }
}
