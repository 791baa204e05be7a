package io.viceroy.internal.engine;

import io.viceroy.internal.runtime.Environment;
import io.viceroy.internal.runtime.Failures;
import io.viceroy.internal.runtime.Spin;
import java.util.concurrent.locks.LockSupport;

/**
 * What a blocking caller does until its operation has ended. It drives the lane itself while that pays, which spares
 * two hand-overs between threads, and then parks. One thread uses it at a time.
 */
final class Waiter {
    /** A virtual thread that drives keeps its carrier from all others, so it hands over soon. */
    private static final long VIRTUAL_DRIVE_NANOS = 1_000_000;

    private final Environment environment;
    private final Pending pending;
    private final Operation operation;
    private final Spin spin;

    Waiter(Environment environment, Pending pending, Operation operation) {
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
        Job job = operation.firstJob;
        if (!job.isEmpty()) {
            Lane lane = job.lane();
            if (lane.tryClaim()) {
                try {
                    lane.admit(job);
                    drive(lane);
                } finally {
                    lane.leave();
                }
            } else {
                lane.send(job);
            }
        }
        if (!operation.isDone()) {
            park();
        } else {
            Carrier.shareAfter(operation.firstCopy().byteSize);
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
        pending.add(operation);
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
        pending.remove(operation);
        operation.wakeAtEnd(null);
        if (interrupted) {
            Thread.currentThread().interrupt();
        }
    }
}
