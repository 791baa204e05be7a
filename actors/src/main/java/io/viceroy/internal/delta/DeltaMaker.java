package io.viceroy.internal.delta;

import static java.util.Objects.requireNonNull;

import io.viceroy.internal.directory.Fill;
import io.viceroy.internal.memory.LocalTensor;
import io.viceroy.internal.protocol.Message;
import io.viceroy.internal.runtime.concurrent.Futures;
import io.viceroy.internal.runtime.concurrent.Threads;
import io.viceroy.internal.runtime.failure.Faults;
import io.viceroy.internal.runtime.metrics.Counter;
import io.viceroy.internal.version.DeltaSupply;
import io.viceroy.wire.RemoteTensor;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.util.List;
import java.util.Optional;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Makes a set's deltas, once each and on a thread of their own, for as long as some reader asks for them. Until one does, it
 * costs neither memory nor time. Thread-safe.
 */
public final class DeltaMaker implements DeltaSupply {
    private final Deltas node;
    private final UUID run;
    private final List<LocalTensor> slots;
    private final Supplier<List<SlotBox>> parts;
    private final Demand demand = new Demand();

    /** Taken around an allocation, for which the publisher must not wait. */
    private final Object allocation = new Object();

    private StepEncoder.@Nullable Held previous;
    private StepEncoder.@Nullable Held latest;
    private boolean hasLatestStep;
    private boolean hasTriedSinceCommit;
    private @Nullable DeltaLog log;
    private List<SlotBox> knownParts = List.of();
    private boolean isClosed;

    /** @param run the set's id */
    public DeltaMaker(Deltas node, UUID run, List<LocalTensor> slots, Supplier<List<SlotBox>> parts) {
        this.node = node;
        this.run = run;
        this.slots = slots;
        this.parts = parts;
    }

    /** By the time of the answer, the step to the latest version has begun, if there is going to be one. */
    @Override
    public CompletableFuture<Optional<RemoteTensor>> answer(Message.GetDeltas request) {
        CompletableFuture<Optional<RemoteTensor>> answer = new CompletableFuture<>();
        Futures.completeOn(Thread::startVirtualThread, answer, () -> {
            if (request.asks()) {
                ensureLog(request);
            }
            return logFor(request.base());
        });
        return answer;
    }

    private synchronized Optional<RemoteTensor> logFor(long base) {
        if (latest != null && base >= 0 && base < latest.number) {
            startStep();
        }
        return Optional.ofNullable(log).map(DeltaLog::handle);
    }

    private void ensureLog(Message.GetDeltas request) {
        synchronized (allocation) {
            synchronized (this) {
                demand.add(request);
                if (log != null || isClosed || hasTriedSinceCommit) {
                    return;
                }
                // Where there is no room, a thousand readers would otherwise cost a thousand tries and warnings.
                hasTriedSinceCommit = true;
            }
            List<SlotBox> all = parts.get();
            node.tryAllocate(
                            all.stream()
                                    .mapToLong(part -> part.inSlot().byteSize())
                                    .sum(),
                            all.size())
                    .ifPresent(allocated -> adopt(allocated, all));
        }
    }

    private synchronized void adopt(DeltaLog allocated, List<SlotBox> all) {
        log = allocated;
        knownParts = all;
        if (isClosed) {
            CompletableFuture<?> _ = freeLog();
        }
    }

    /** Hears that a slot is about to be overwritten. */
    public synchronized void emptied(int slot) {
        Stream.of(previous, latest)
                .filter(held -> held != null && held.slot == slot)
                .forEach(held -> requireNonNull(held).isGone = true);
    }

    /** Hears of a version before readers do, so that one who asks for it finds its step. */
    public synchronized void committing(int slot, long number) {
        if (previous != null) {
            // Its step may still be running, and would not hear when this slot is taken.
            previous.isGone = true;
        }
        previous = latest;
        latest = new StepEncoder.Held(slot, slots.get(slot), number);
        hasLatestStep = false;
        hasTriedSinceCommit = false;
        demand.noteCommit();
        if (!demand.exists()) {
            CompletableFuture<?> _ = freeLog();
        }
    }

    /** Starts the step to the latest version, if that is wanted and has not been started. */
    public synchronized void startStep() {
        StepEncoder.Held base = previous;
        StepEncoder.Held next = latest;
        if (hasLatestStep || log == null || base == null || next == null || base.isGone) {
            return;
        }
        hasLatestStep = true;
        DeltaLog.Step step = log.begin(base.number, next.number, 0);
        List<SlotBox> all = knownParts;
        int blockBytes = demand.blockBytes();
        Cuts cuts = demand.cuts();
        node.counters().add(Counter.DELTAS_MADE, 1);
        Runnable encode = () -> new StepEncoder(node, run, base, next, step).encode(all, blockBytes, cuts);
        // A lack of threads must not fail the publisher's commit.
        boolean _ = Faults.contain(
                () -> Threads.platform("deltas", () -> runToEnd(encode, step)).start(), _ -> step.show(Fill.FULL));
    }

    private static void runToEnd(Runnable encode, DeltaLog.Step step) {
        try {
            try {
                encode.run();
            } finally {
                step.show(Fill.FULL);
            }
        } catch (ViceroyException e) {
            if (e.kind() != Kind.CLOSED) {
                throw e;
            }
        }
    }

    /** Stops, and frees the log without blocking. */
    public synchronized CompletableFuture<?> close() {
        isClosed = true;
        IntStream.range(0, slots.size()).forEach(this::emptied);
        return freeLog();
    }

    private CompletableFuture<?> freeLog() {
        DeltaLog freed = log;
        log = null;
        knownParts = List.of();
        return freed == null ? CompletableFuture.completedFuture(true) : freed.free();
    }
}
