package io.viceroy.internal.transport.serving;

import io.viceroy.internal.linux.PollSet;
import io.viceroy.internal.linux.Teardown;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.locks.LockSupport;

/**
 * Serves a native library's endpoints, which work only while they are polled. An endpoint is polled while it is active,
 * and then armed, so that its descriptor shows its next work.
 */
public final class NativeServer implements Server {
    public static final int NO_DESCRIPTOR = -1;

    /** How often an endpoint with no descriptor is polled. */
    private static final long TICK_MILLIS = 1;

    /** The same for an urgent one. */
    private static final long SHORT_TICK_NANOS = 50_000;
    /** While some endpoints linger, the descriptors of the others are checked once in this many turns. */
    private static final int TURNS_PER_CHECK = 16;

    /** The owner's end of a channel. Its methods must be harmless once it is closed. */
    public interface Endpoint {
        /** Lets the library work, and returns whether it reported any progress. */
        boolean progress();

        /** Readies the descriptor for a sleep, or returns false if there is work that the descriptor would not show. */
        boolean arm();

        /** Returns what becomes readable when there is work, or {@link #NO_DESCRIPTOR}. */
        int descriptor();

        /** Returns whether transfers wait for each poll, although it has no descriptor and reports no progress. */
        default boolean isUrgent() {
            return false;
        }
    }

    private static final class Served {
        final Endpoint endpoint;
        final int descriptor;
        boolean armed;
        boolean quiet;
        long quietSinceNanos;

        Served(Endpoint endpoint) {
            this.endpoint = endpoint;
            descriptor = endpoint.descriptor();
        }
    }

    private final long lingerNanos;
    private final PollSet descriptors = new PollSet();
    private final List<Served> served = new CopyOnWriteArrayList<>();
    private volatile boolean changed;

    // Only the serving thread uses these. The watched endpoints are in the order of their descriptors.
    private List<Served> watched = List.of();
    private final List<Served> unarmed = new ArrayList<>();
    private boolean urgent;
    private boolean lingering;
    private int turn;

    /** @param linger for how long an endpoint is still polled after its last progress, before it is armed */
    public NativeServer(Duration linger) {
        lingerNanos = linger.toNanos();
    }

    /** Has one of the threads serve an endpoint until the teardown. */
    public static void serve(ServingThreads<NativeServer> threads, Endpoint endpoint, Teardown teardown) {
        ServingThreads<NativeServer>.Assignment assignment = threads.assign();
        teardown.add(assignment::close);
        assignment.server().add(new Served(endpoint), teardown);
    }

    @Override
    public boolean serve() {
        if (changed) {
            changed = false;
            watch(List.copyOf(served));
        }
        boolean woken = unarmed.size() < watched.size() && (!lingering || ++turn % TURNS_PER_CHECK == 0) && await(0);
        return pollUnarmed() || woken;
    }

    private void add(Served added, Teardown teardown) {
        teardown.add(() -> {
            served.remove(added);
            announceChange();
        });
        served.add(added);
        announceChange();
    }

    private void announceChange() {
        changed = true;
        wake();
    }

    private void watch(List<Served> all) {
        watched = all;
        urgent = all.stream().anyMatch(each -> each.endpoint.isUrgent());
        descriptors.clear();
        unarmed.clear();
        for (Served each : all) {
            descriptors.add(each.descriptor);
            if (!each.armed) {
                unarmed.add(each);
            }
        }
    }

    private boolean pollUnarmed() {
        boolean worked = false;
        lingering = false;
        for (int index = unarmed.size() - 1; index >= 0; index--) {
            Served each = unarmed.get(index);
            if (each.endpoint.progress()) {
                each.quiet = false;
                worked = true;
                lingering |= lingerNanos > 0;
            } else if (lingers(each)) {
                lingering = true;
            } else if (each.descriptor != NO_DESCRIPTOR) {
                each.armed = each.endpoint.arm();
                worked |= !each.armed;
                if (each.armed) {
                    unarmed.remove(index);
                }
            }
        }
        return worked;
    }

    private boolean lingers(Served idle) {
        if (lingerNanos == 0) {
            return false;
        }
        long nowNanos = System.nanoTime();
        if (!idle.quiet) {
            idle.quiet = true;
            idle.quietSinceNanos = nowNanos;
        }
        return nowNanos - idle.quietSinceNanos < lingerNanos;
    }

    @Override
    public boolean sleep() {
        if (changed || lingering) {
            return false;
        }
        if (urgent) {
            LockSupport.parkNanos(SHORT_TICK_NANOS);
            return false;
        }
        // Only endpoints with no descriptor are still unarmed now.
        return await(unarmed.isEmpty() ? Integer.MAX_VALUE : TICK_MILLIS);
    }

    /** Waits for the descriptors, and returns whether any armed endpoint has work. */
    private boolean await(long timeoutMillis) {
        descriptors.await(timeoutMillis);
        int before = unarmed.size();
        for (int index = 0; index < watched.size(); index++) {
            Served each = watched.get(index);
            if (each.armed && descriptors.isReady(index)) {
                each.armed = false;
                each.quiet = false;
                unarmed.add(each);
            }
        }
        return unarmed.size() > before;
    }

    @Override
    public void wake() {
        descriptors.wake();
    }

    @Override
    public void recover() {
        served.forEach(each -> each.armed = false);
        changed = true;
    }

    @Override
    public void close() {
        descriptors.close();
    }
}
