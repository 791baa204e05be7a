package io.viceroy.internal.engine;

import io.viceroy.internal.error.FailureDetails;
import io.viceroy.internal.memory.LocalTensor;
import io.viceroy.internal.memory.region.Region;
import io.viceroy.internal.runtime.concurrent.Futures;
import io.viceroy.internal.runtime.failure.Failures;
import io.viceroy.internal.transport.Direction;
import io.viceroy.wire.Layout;
import io.viceroy.wire.RemoteTensor;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.SortedMap;
import java.util.TreeMap;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;

/**
 * One run of a plan that has reads which cast. Those go in rounds: a round fills a buffer, whose elements are cast into
 * their destinations while the next round fills another. The plan's other parts run beside them as one transfer. It is
 * for one thread at a time, but any thread may abort it.
 */
final class CastingTransfer implements Abortable {
    private static final int ROUNDS_IN_FLIGHT = 2;

    /** What all dtypes' widths divide. */
    private static final long ALIGNMENT_BYTES = Double.BYTES;

    /** A part's read, or a piece of it that fits in a buffer. */
    private record Step(int part, CastRead read, Layout layout) {
        long bytes() {
            return Math.ceilDiv(layout.byteSize(), ALIGNMENT_BYTES) * ALIGNMENT_BYTES;
        }
    }

    private record Round(LocalTensor buffer, List<Step> steps, List<LocalTensor> views, CompletableFuture<?> end) {}

    private final Engine engine;
    private final CastBuffers buffers;
    private final Plan plan;
    private final @Nullable Duration deadline;
    private final long startNanos = System.nanoTime();
    private final CompletableFuture<ViceroyException> aborted = new CompletableFuture<>();
    private final Set<Abortable> inFlight = ConcurrentHashMap.newKeySet();
    private final ArrayDeque<Step> waiting = new ArrayDeque<>();
    private final SortedMap<Integer, ViceroyException> failures = new TreeMap<>();

    /** An owner that is frozen or gone would otherwise cost a timeout in every round. */
    private final Map<String, ViceroyException> lostOwners = new HashMap<>();

    private int heldCopies;

    CastingTransfer(Engine engine, CastBuffers buffers, Plan plan, @Nullable Duration deadline) {
        this.engine = engine;
        this.buffers = buffers;
        this.plan = plan;
        this.deadline = deadline;
    }

    /** Keeps the tensors from being freed and their drafts from ending, also between two casts. */
    void holdTensors() {
        for (; heldCopies < plan.copies.size(); heldCopies++) {
            if (!plan.copies.get(heldCopies).tryRetain()) {
                abort(plan.copies.get(heldCopies).whyNotRetained());
                return;
            }
        }
    }

    void releaseTensors() {
        while (heldCopies > 0) {
            plan.copies.get(--heldCopies).release();
        }
    }

    void abortIfUsing(Region closing) {
        if (plan.copies.stream().anyMatch(copy -> copy.region().equals(closing))) {
            abort(Causes.TENSOR_CLOSED);
        }
    }

    @Override
    public void abort(ViceroyException cause) {
        aborted.complete(cause);
        inFlight.forEach(transfer -> transfer.abort(aborted.resultNow()));
    }

    /** Returns or throws only once nothing touches the tensors any more. */
    void run() {
        List<Integer> plainParts = new ArrayList<>();
        for (int each = 0; each < plan.copies.size(); each++) {
            int part = each;
            CastRead read = plan.copies.get(part).cast();
            if (read == null) {
                plainParts.add(part);
            } else {
                read.cut(CastBuffers.MAX_BYTES, step -> waiting.add(new Step(part, step, step.arriving())));
            }
        }
        CompletableFuture<?> plain =
                submit(plainParts.stream().map(plan.copies::get).toList());
        ArrayDeque<Round> rounds = new ArrayDeque<>();
        try {
            for (startRounds(rounds); !rounds.isEmpty(); startRounds(rounds)) {
                finish(rounds.getFirst());
                buffers.giveBack(rounds.removeFirst().buffer);
            }
            await(plain, plainParts);
        } catch (RuntimeException | Error e) {
            abort(Causes.CALLER_FAILED);
            rounds.forEach(round -> endOf(round.end));
            rounds.forEach(round -> buffers.giveBack(round.buffer));
            endOf(plain);
            throw e;
        }
        if (!failures.isEmpty()) {
            throw plan.isBatch
                    ? FailureDetails.ofBatch(failures)
                    : plan.copies
                            .getFirst()
                            .withPeerAndBuffer(failures.firstEntry().getValue());
        }
    }

    private void startRounds(ArrayDeque<Round> rounds) {
        while (rounds.size() < ROUNDS_IN_FLIGHT && !waiting.isEmpty()) {
            List<Step> steps = takeSteps();
            try {
                if (!steps.isEmpty()) {
                    rounds.addLast(start(steps));
                }
            } catch (ViceroyException e) {
                steps.forEach(step -> fail(step.part, e));
            }
        }
    }

    /** Takes as many steps as fit in a buffer, and fails the parts that can no longer succeed. */
    private List<Step> takeSteps() {
        List<Step> steps = new ArrayList<>();
        long room = CastBuffers.MAX_BYTES;
        while (!waiting.isEmpty() && waiting.getFirst().bytes() <= room) {
            Step step = waiting.removeFirst();
            ViceroyException obstacle = aborted.isDone()
                    ? aborted.resultNow()
                    : lostOwners.get(step.read.source().owner());
            if (obstacle != null) {
                fail(step.part, obstacle);
            } else if (!failures.containsKey(step.part)) {
                steps.add(step);
                room -= step.bytes();
            }
        }
        return steps;
    }

    private Round start(List<Step> steps) {
        LocalTensor buffer =
                buffers.borrow(steps.stream().mapToLong(Step::bytes).sum());
        List<LocalTensor> views = new ArrayList<>();
        List<Copy> copies = new ArrayList<>();
        long offset = 0;
        for (Step step : steps) {
            views.add((LocalTensor)
                    buffer.bytes(offset, step.layout.byteSize()).reshape(step.layout.dtype(), step.layout.shape()));
            copies.add(
                    new Copy().set(Direction.READ, views.getLast(), null, step.read.source(), step.read.sourceRows()));
            offset += step.bytes();
        }
        return new Round(buffer, steps, views, submit(copies));
    }

    private void finish(Round round) {
        await(round.end, round.steps.stream().map(Step::part).toList());
        for (int each = 0; each < round.steps.size(); each++) {
            Step step = round.steps.get(each);
            try {
                if (!failures.containsKey(step.part)) {
                    step.read.destination().castRows(round.views.get(each), step.read.destinationRows());
                }
            } catch (ViceroyException e) {
                fail(step.part, e);
            }
        }
    }

    private CompletableFuture<?> submit(List<Copy> copies) {
        if (Thread.currentThread().isInterrupted()) {
            abort(Failures.interrupted());
        }
        if (aborted.isDone()) {
            return CompletableFuture.failedFuture(aborted.resultNow());
        }
        try {
            Engine.Submitted submitted = engine.submit(Plan.ofBatch(copies), timeLeft());
            inFlight.add(submitted.operation());
            Futures.onEnd(submitted.completion(), (_, _) -> inFlight.remove(submitted.operation()));
            if (aborted.isDone()) {
                abort(aborted.resultNow());
            }
            return submitted.completion();
        } catch (ViceroyException e) {
            return CompletableFuture.failedFuture(e);
        }
    }

    private @Nullable Duration timeLeft() {
        return deadline == null
                ? null
                : Collections.max(List.of(Duration.ZERO, deadline.minusNanos(System.nanoTime() - startNanos)));
    }

    /** @param parts for each copy of the transfer, the part of the plan that it serves */
    private void await(CompletableFuture<?> end, List<Integer> parts) {
        try {
            Object _ = Futures.awaitOrCancel(end, () -> abort(Failures.interrupted()));
        } catch (ViceroyException e) {
            if (e.failedParts().isEmpty()) {
                parts.forEach(part -> fail(part, e));
            }
            e.failedParts().forEach((copy, cause) -> fail(parts.get(copy), cause));
        }
    }

    private static void endOf(CompletableFuture<?> transfer) {
        boolean _ = Futures.awaitUninterruptibly(transfer.handle((_, _) -> true));
    }

    private void fail(int part, ViceroyException cause) {
        RemoteTensor handle = plan.copies.get(part).handle();
        failures.computeIfAbsent(part, _ -> FailureDetails.ofPart(cause, handle.owner(), handle.name(), false));
        if (cause.kind() == Kind.TIMEOUT || cause.kind() == Kind.PEER_LOST) {
            lostOwners.putIfAbsent(handle.owner(), cause);
        }
    }
}
