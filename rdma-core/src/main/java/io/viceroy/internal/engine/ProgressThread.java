package io.viceroy.internal.engine;

import io.viceroy.internal.runtime.Environment;
import io.viceroy.internal.runtime.concurrent.Spin;
import io.viceroy.internal.runtime.concurrent.Threads;
import io.viceroy.internal.runtime.failure.Failures;
import io.viceroy.internal.runtime.failure.Faults;
import io.viceroy.internal.transport.Domain;
import io.viceroy.internal.transport.Poller;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Consumer;

/** Steps busy lanes, spins briefly when nothing moves, and then sleeps on the domain's descriptors. Runs no user code. */
final class ProgressThread implements Driver {
    private static final long IDLE_SLEEP_MILLIS = 1000;
    private static final long DRAINING_SLEEP_MILLIS = 10;

    private final Poller poller;
    private final Spin spin;
    private final Thread thread;
    private final List<Lane> lanes = new ArrayList<>();
    private final List<Lane> arrivals = new ArrayList<>();
    private final Consumer<Lane> arrive = this::arrive;
    private final AtomicBoolean sleeping = new AtomicBoolean();
    private final AtomicInteger assignedLanes = new AtomicInteger();
    private final Map<UUID, Integer> lanesByOwner = new ConcurrentHashMap<>();
    private volatile boolean hasArrivals;
    private volatile boolean closed;

    ProgressThread(Domain domain, Environment environment) {
        poller = domain.newPoller();
        spin = new Spin(environment.settings().spinTime());
        thread = Threads.supervised(
                "progress-" + domain.transport(), this::run, this::retireLanes, environment.supervisor());
        try {
            thread.start();
        } catch (OutOfMemoryError e) {
            poller.close();
            throw e;
        }
    }

    int assignedLanes() {
        return assignedLanes.get();
    }

    int lanesTo(UUID owner) {
        return lanesByOwner.getOrDefault(owner, 0);
    }

    void laneAssigned(UUID owner) {
        lanesByOwner.merge(owner, 1, Integer::sum);
        assignedLanes.incrementAndGet();
    }

    @Override
    public void laneClosed(UUID owner) {
        lanesByOwner.computeIfPresent(owner, (_, count) -> count == 1 ? null : count - 1);
        assignedLanes.decrementAndGet();
    }

    @Override
    public void adopt(Lane lane) {
        // The claim is this thread's already, so nobody else would ever drive the lane.
        Faults.insist(arrive, lane);
        wake();
    }

    private void arrive(Lane lane) {
        synchronized (arrivals) {
            arrivals.add(lane);
            hasArrivals = true;
        }
    }

    @Override
    public void wake() {
        if (sleeping.get() && sleeping.getAndSet(false)) {
            poller.wake();
        }
    }

    void close() {
        closed = true;
        poller.wake();
        Threads.join(thread);
        poller.close();
    }

    private void run() {
        while (!closed) {
            if (stepAll()) {
                spin.reset();
            } else if (!spin.pause()) {
                sleep();
            }
        }
        // Every lane has retired by now, but one may have been handed over just before.
        while (stepAll()) {
            Thread.onSpinWait();
        }
    }

    /** Any of the channels may have been left halfway through a request. Their transfers move to new ones, or fail. */
    private void retireLanes(Throwable failure) {
        ViceroyException cause =
                new ViceroyException(Kind.PEER_LOST, "the progress thread failed: " + Failures.words(failure), failure);
        lanes.forEach(lane -> lane.retire(cause));
    }

    private boolean stepAll() {
        if (hasArrivals) {
            synchronized (arrivals) {
                while (!arrivals.isEmpty()) {
                    lanes.add(arrivals.getLast());
                    arrivals.removeLast();
                }
                hasArrivals = false;
            }
        }
        boolean moved = false;
        for (int index = lanes.size() - 1; index >= 0; index--) {
            Lane lane = lanes.get(index);
            moved |= lane.step();
            if (lane.tryRelease()) {
                lanes.set(index, lanes.getLast());
                lanes.removeLast();
            } else if (lane.isRetired()) {
                // It has mail to turn away, and no descriptor to sleep on.
                moved = true;
            }
        }
        return moved;
    }

    private void sleep() {
        long millis = IDLE_SLEEP_MILLIS;
        for (int index = 0; index < lanes.size(); index++) {
            Lane lane = lanes.get(index);
            if (lane.watchWith(poller)) {
                millis = DRAINING_SLEEP_MILLIS;
            }
        }
        sleeping.set(true);
        // A lane that arrives now has not been watched, even if nothing moves on it.
        boolean busy = hasArrivals || stepWatched();
        poller.sleep(busy ? 0 : millis);
        sleeping.set(false);
        if (busy) {
            spin.reset();
        }
    }

    private boolean stepWatched() {
        boolean moved = false;
        for (int index = 0; index < lanes.size(); index++) {
            moved |= lanes.get(index).step();
        }
        return moved;
    }
}
