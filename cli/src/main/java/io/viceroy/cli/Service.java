package io.viceroy.cli;

import io.micrometer.core.instrument.MeterRegistry;
import io.viceroy.Deadline;
import io.viceroy.Viceroy;
import io.viceroy.ViceroyMetrics;
import io.viceroy.internal.runtime.metrics.Counter;
import io.viceroy.internal.text.Address;
import java.io.IOException;
import java.time.Duration;
import java.util.Optional;
import java.util.concurrent.locks.LockSupport;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;

/** A process as its scheduler sees it: whether it is ready, its metrics, and its drain. Thread-safe. */
final class Service implements AutoCloseable {
    private static final Duration DRAIN_POLL = Duration.ofMillis(20);

    enum State {
        STARTING,
        READY,
        DRAINING
    }

    private final Duration drainLimit;
    private final @Nullable HttpEndpoint endpoint;
    private volatile boolean skipsDrain;
    private volatile boolean isReady;
    private volatile boolean isDraining;
    private @Nullable ViceroyMetrics metrics;

    /** @param address where to answer probes, if anywhere */
    Service(@Nullable Address address, Duration drainLimit) throws IOException {
        this.drainLimit = drainLimit;
        endpoint = address == null ? null : new HttpEndpoint(address, this::state);
        if (endpoint != null) {
            System.err.println("metrics " + endpoint.metricsUrl());
        }
    }

    /** Returns whether a node's counter, such as that of its open snapshots, is above zero. */
    static boolean has(Viceroy node, Counter level) {
        return node.stats().getOrDefault(level.label(), 0L) > 0;
    }

    State state() {
        if (isDraining) {
            return State.DRAINING;
        }
        return isReady ? State.READY : State.STARTING;
    }

    void setReady(boolean ready) {
        isReady = ready;
    }

    /** Returns the registry, if metrics were asked for. */
    Optional<MeterRegistry> registry() {
        return Optional.ofNullable(endpoint).map(HttpEndpoint::registry);
    }

    /** Gives this node's metrics, in place of an earlier node's. */
    synchronized void measure(Viceroy node) {
        if (endpoint != null) {
            if (metrics != null) {
                metrics.close();
            }
            metrics = new ViceroyMetrics(node);
            metrics.bindTo(endpoint.registry());
        }
    }

    /** For a drain that also waits for idle peers, which a person at a terminal would take for a hang. */
    void skipDrainAtCtrlC() {
        CtrlC.beforeExit(() -> skipsDrain = true);
    }

    /** Stops being ready for good, and waits up to the limit for work in flight. A process that was not ready has none. */
    void drain(BooleanSupplier isBusy) {
        isDraining = true;
        Deadline end = Deadline.in(drainLimit);
        while (isReady && !skipsDrain && end.remaining().isPositive() && isBusy.getAsBoolean()) {
            LockSupport.parkNanos(DRAIN_POLL.toNanos());
        }
    }

    @Override
    public void close() {
        if (endpoint != null) {
            endpoint.close();
        }
    }
}
