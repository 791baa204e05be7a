package io.viceroy.internal.engine;

import io.viceroy.internal.runtime.Environment;
import io.viceroy.internal.runtime.concurrent.Spin;
import io.viceroy.internal.runtime.failure.Failures;
import java.util.concurrent.locks.LockSupport;

/**
 * What a blocking caller does until its operation has ended. It drives the lane itself while that pays, which spares
 * two hand-overs between threads, and then parks. One thread uses it at a time.
 */
final class Waiter {
    /** A virtual thread that drives keeps its carrier from all others, so it hands over soon. */
    private static final long VIRTUAL_DRIVE_NANOS = 1_000_000;

    private final Environment environment;
    private final PendingOperations pending;
    private final Operation operation;
    private final Spin spin;
    private boolean isPending;

    Waiter(Environment environment, PendingOperations pending, Operation operation) {
        this.operation = operation;
        this.environment = environment;
        this.pending = pending;
        this.spin = new Spin(environment.settings().spinTime());
    }

    Operation operation() {
        return operation;
    }

    /** Runs the operation, which has been routed, to its end. */
    void await() {
        try {
            // While this thread drives one lane, it would not notice a close that stops only its parts elsewhere.
            if (!operation.isOnOneLane()) {
                joinPending();
            }
            handOver();
            if (operation.isDone()) {
                VirtualThreadYield.maybeAfter(operation.firstCopy().byteSize);
            } else {
                park();
            }
        } catch (Error e) {
            giveUp(operation, environment);
            throw e;
        } finally {
            if (isPending) {
                isPending = false;
                pending.remove(operation);
            }
        }
    }

    private void joinPending() {
        if (!isPending) {
            isPending = true;
            pending.add(operation);
        }
    }

    private void handOver() {
        Job job = operation.firstJob;
        if (job.isEmpty()) {
            return;
        }
        Lane lane = job.lane();
        if (!lane.tryClaim()) {
            lane.send(job);
            return;
        }
        try {
            lane.admit(job);
            drive(lane);
        } finally {
            lane.leave();
        }
    }

    /**
     * Stops a transfer whose caller is about to get an error, such as a full heap. The wait is bounded, since the heap
     * may stay full until this thread has unwound.
     */
    static void giveUp(Operation operation, Environment environment) {
        operation.wakeAtEnd(Thread.currentThread());
        operation.abort(Causes.CALLER_FAILED);
        long endNanos =
                environment.nanoTime() + 2 * environment.settings().drainTime().toNanos();
        while (!operation.isDone() && endNanos - environment.nanoTime() > 0) {
            LockSupport.parkNanos(operation, endNanos - environment.nanoTime());
        }
    }

    private void drive(Lane lane) {
        lane.step();
        if (operation.isDone()) {
            return;
        }
        Thread caller = Thread.currentThread();
        long startNanos = environment.nanoTime();
        long nowNanos = startNanos;
        spin.reset();
        while (!operation.isDone() && !caller.isInterrupted() && !pending.isClosed()) {
            operation.checkDeadline(nowNanos);
            if (lane.step()) {
                spin.reset();
            } else if (!spin.pause()) {
                return;
            }
            nowNanos = environment.nanoTime();
            if (caller.isVirtual() && nowNanos - startNanos > VIRTUAL_DRIVE_NANOS) {
                return;
            }
        }
    }

    private void park() {
        boolean interrupted = false;
        operation.wakeAtEnd(Thread.currentThread());
        joinPending();
        while (!operation.isDone()) {
            if (Thread.interrupted()) {
                interrupted = true;
                operation.abort(Failures.interrupted());
            }
            long patienceNanos = operation.checkDeadline(environment.nanoTime());
            if (!operation.isDone()) {
                LockSupport.parkNanos(operation, patienceNanos);
            }
        }
        operation.wakeAtEnd(null);
        if (interrupted) {
            Thread.currentThread().interrupt();
        }
    }
}
