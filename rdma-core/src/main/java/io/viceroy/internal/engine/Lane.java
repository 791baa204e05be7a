package io.viceroy.internal.engine;

import io.viceroy.internal.cache.Entry;
import io.viceroy.internal.cache.Registrations;
import io.viceroy.internal.memory.accelerator.DeviceMemory;
import io.viceroy.internal.memory.region.Region;
import io.viceroy.internal.protocol.Grant;
import io.viceroy.internal.runtime.concurrent.Futures;
import io.viceroy.internal.runtime.metrics.Counters;
import io.viceroy.internal.topology.Rails;
import io.viceroy.internal.transport.Channel;
import io.viceroy.internal.transport.Domain;
import io.viceroy.internal.transport.Poller;
import io.viceroy.internal.transport.RemoteRegion;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.time.Duration;
import java.util.Map;
import java.util.Queue;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicReference;
import org.jspecify.annotations.Nullable;

/**
 * One channel, from the moment it is connected until it retires, as the node's threads share it. A lane is never
 * repaired: its parts go back to the router, which finds them a new one.
 *
 * <p>Only the thread that holds the claim, the driver, touches the {@link Traffic}. Other threads leave mail: new
 * jobs, aborted jobs and chores. Whoever leaves mail then tries for the claim, and whoever gives the claim up then looks
 * for mail, so no mail is overlooked.
 */
public final class Lane {
    private static final long BYPASS_RETRY_NANOS = Duration.ofMinutes(1).toNanos();

    /**
     * A connected channel.
     *
     * @param incarnation the owner's
     * @param rails the channels to that owner, of which this is one
     */
    public record Connection(UUID id, UUID incarnation, Domain domain, Channel channel, Rails rails) {}

    private final Connection connection;
    private final Engine engine;
    private final Driver driver;
    private final Registrations registrations;
    private final Staging staging;
    private final DeviceReach devices;
    private final Traffic traffic;
    private final Map<UUID, Route> routes = new ConcurrentHashMap<>();

    private final AtomicBoolean claimed = new AtomicBoolean();
    private final AtomicReference<@Nullable Job> inbox = new AtomicReference<>();
    private final AtomicReference<@Nullable Job> abortedJobs = new AtomicReference<>();
    private final Queue<Runnable> chores = new ConcurrentLinkedQueue<>();
    private final AtomicInteger longParts = new AtomicInteger();
    private volatile long nextBypassNanos;
    private volatile boolean adopted;
    private volatile boolean retiring;

    private final CompletableFuture<@Nullable Void> closure = new CompletableFuture<>();

    Lane(Connection connection, Engine engine, Driver driver, Registrations registrations) {
        this.connection = connection;
        this.engine = engine;
        this.driver = driver;
        this.registrations = registrations;
        nextBypassNanos = engine.environment().nanoTime();
        staging = new Staging(engine.memory());
        devices = new DeviceReach(
                connection.domain(),
                registrations,
                staging,
                engine.environment().blocking());
        traffic = new Traffic(connection, engine, staging);
        Futures.onEnd(
                traffic.retirement(), (_, _) -> engine.environment().blocking().execute(this::close));
    }

    /** Adds a route, or returns the one that is there and closes the spare key. */
    public Route attach(Grant.Granted grant, RemoteRegion target, String reason) {
        Route added = new Route(this, grant, target, reason);
        Route present = routes.putIfAbsent(grant.id(), added);
        if (present == null) {
            return added;
        }
        engine.environment().blocking().execute(target::close);
        return present;
    }

    public @Nullable Route route(UUID id) {
        return routes.get(id);
    }

    /** Stops using an export. The future completes when this node touches it no more. */
    public CompletableFuture<@Nullable Void> revoke(UUID id) {
        Route route = routes.get(id);
        if (route == null) {
            return CompletableFuture.completedFuture(null);
        }
        if (!route.revoked) {
            route.revoked = true;
            engine.routes().remove(route);
            Futures.onEnd(
                    route.released, (_, _) -> engine.environment().blocking().execute(() -> close(route)));
            leaveChore(() -> traffic.releaseIfUnused(route));
        }
        return route.closed;
    }

    private void close(Route route) {
        route.target.close();
        routes.remove(route.id);
        route.closed.complete(null);
        retireIfShutOut();
    }

    /** Closes a key that was revoked before it became a route. */
    public CompletableFuture<?> discard(RemoteRegion target) {
        return CompletableFuture.runAsync(
                () -> {
                    target.close();
                    retireIfShutOut();
                },
                engine.environment().blocking());
    }

    /** An owner that has fenced a slow release recalls no other key, so an idle channel would keep them all open. */
    private void retireIfShutOut() {
        if (connection.channel().isShutOut()) {
            retire(new ViceroyException(Kind.PEER_LOST, "the owner closed the channel"));
        }
    }

    /** Stops the channel soon, if it has not broken by itself. */
    public void retire(ViceroyException cause) {
        retiring = true;
        leaveChore(() -> traffic.retire(cause));
    }

    /** Returns whether the lane has retired or is about to, so that no new work should come to it. */
    public boolean isOver() {
        return retiring || isRetired();
    }

    boolean isRetired() {
        return traffic.isRetired();
    }

    /** Returns what completes when the channel has been stopped. */
    public CompletableFuture<@Nullable Void> retirement() {
        return traffic.retirement();
    }

    CompletableFuture<@Nullable Void> closure() {
        return closure;
    }

    private void close() {
        try {
            routes.values().forEach(engine.routes()::remove);
            staging.close();
            connection.channel().close();
        } finally {
            closure.complete(null);
        }
    }

    /** Returns the transport's share of the node's counters. */
    Counters counters() {
        return engine.environment().counters().of(domain().transport());
    }

    Domain domain() {
        return connection.domain();
    }

    long progress() {
        return traffic.progress();
    }

    /** Counts a part of a long transfer that comes to this lane, or leaves it. */
    void countLongPart(int change) {
        longParts.addAndGet(change);
    }

    /** Returns whether a short transfer would have to wait here for a long one, even one that has been aborted. */
    boolean isClogged() {
        return (longParts.get() > 0 || traffic.abandonedBytes() > Operation.SHORT_BYTES) && isStream();
    }

    boolean isStream() {
        return connection.channel().isStream();
    }

    /** Returns false for a while after a bypass of this lane was refused or slow to connect. */
    boolean mayAskForBypass() {
        return engine.environment().nanoTime() - nextBypassNanos >= 0;
    }

    void noteBypass(boolean works) {
        nextBypassNanos = engine.environment().nanoTime() + (works ? 0 : BYPASS_RETRY_NANOS);
    }

    Rails rails() {
        return connection.rails();
    }

    boolean leadsTo(UUID incarnation) {
        return connection.incarnation().equals(incarnation);
    }

    /** Tells a part how the channel reaches its local memory, or returns false if that must be prepared first. */
    boolean reaches(Part part) {
        if (part.position == part.end) {
            return true;
        }
        DeviceMemory device = part.copy.region().device();
        Domain.Reach reach =
                device == null ? domain().reach(part.copy.region()) : devices.of(part.copy.region(), device);
        if (device != null && !devices.isReady(reach, device)) {
            return false;
        }
        part.staged = reach == Domain.Reach.STAGED;
        Region memory = part.staged ? staging.region() : part.copy.region();
        boolean direct = memory != null && domain().reach(memory) == Domain.Reach.DIRECT;
        Entry entry = memory == null || direct ? null : registrations.retain(memory);
        part.use(entry);
        return direct || entry != null;
    }

    /** Allocates and registers what {@link #reaches} needs, in the background, and keeps it until {@code until} completes. */
    CompletableFuture<@Nullable Void> prepare(Region region, CompletableFuture<?> until) {
        DeviceMemory device = region.device();
        if (device != null) {
            return devices.prepare(region, device, until)
                    .thenCompose(_ -> register(
                            devices.of(region, device) == Domain.Reach.STAGED ? staging.region() : null, until));
        }
        if (domain().reach(region) != Domain.Reach.STAGED) {
            return register(region, until);
        }
        return CompletableFuture.runAsync(staging::open, engine.environment().blocking())
                .thenCompose(_ -> register(staging.region(), until));
    }

    /** Prepares an accelerator's memory as a transfer would, and says which way it takes. The caller holds a use of it. */
    String explain(Region region, DeviceMemory device) {
        CompletableFuture<@Nullable Void> explained = new CompletableFuture<>();
        try {
            Futures.await(prepare(region, explained));
            return devices.explain(region, device);
        } finally {
            explained.complete(null);
        }
    }

    private CompletableFuture<@Nullable Void> register(@Nullable Region region, CompletableFuture<?> until) {
        return region == null || domain().reach(region) == Domain.Reach.DIRECT
                ? CompletableFuture.completedFuture(null)
                : registrations.ensure(region, until);
    }

    /** Hands a job to whoever drives the lane. */
    void send(Job job) {
        Job top;
        do {
            top = inbox.get();
            job.next = top;
        } while (!inbox.compareAndSet(top, job));
        announceMail();
    }

    /** Has the driver end the job of an aborted operation. Needs no heap, and is safe to repeat. */
    void abort(Job job) {
        if (job.markAborted()) {
            Job top;
            do {
                top = abortedJobs.get();
                job.nextAborted = top;
            } while (!abortedJobs.compareAndSet(top, job));
        }
        announceMail();
    }

    private void leaveChore(Runnable chore) {
        chores.add(chore);
        announceMail();
    }

    private void announceMail() {
        if (tryClaim()) {
            leave();
        } else if (adopted) {
            driver.wake();
        }
    }

    private boolean hasMail() {
        return inbox.get() != null || abortedJobs.get() != null || !chores.isEmpty();
    }

    boolean tryClaim() {
        return !claimed.get() && claimed.compareAndSet(false, true);
    }

    /** Adds the driver's own job. */
    void admit(Job job) {
        traffic.admit(job);
    }

    /** Does a bounded amount of work, and returns whether anything moved. For the driver. */
    public boolean step() {
        boolean hadMail = hasMail();
        if (hadMail) {
            readMail();
        }
        return traffic.step() || hadMail;
    }

    private void readMail() {
        Job oldest = null;
        for (Job job = inbox.getAndSet(null), older; job != null; job = older) {
            older = job.next;
            job.next = oldest;
            oldest = job;
        }
        for (Job job = oldest, newer; job != null; job = newer) {
            newer = job.next;
            job.next = null;
            traffic.admit(job);
        }
        for (Job job = abortedJobs.getAndSet(null), older; job != null; job = older) {
            older = job.nextAborted;
            job.nextAborted = null;
            traffic.abort(job);
        }
        for (Runnable chore = chores.poll(); chore != null; chore = chores.poll()) {
            chore.run();
        }
    }

    /** Has a poller watch the channel, and returns whether a drain must be timed meanwhile. For the driver. */
    boolean watchWith(Poller poller) {
        if (!isRetired()) {
            poller.watch(connection.channel());
        }
        return traffic.isDraining();
    }

    /** Gives the claim up if there is no work. For the driver. */
    public boolean tryRelease() {
        if (traffic.isBusy()) {
            return false;
        }
        boolean wasAdopted = adopted;
        if (wasAdopted) {
            adopted = false;
        }
        claimed.set(false);
        if (!hasMail() || !tryClaim()) {
            return true;
        }
        adopted = wasAdopted;
        return false;
    }

    /** Gives the claim up, or passes it to the progress thread if there is work. */
    void leave() {
        while (!tryRelease()) {
            if (!isRetired()) {
                adopted = true;
                driver.adopt(this);
                return;
            }
            // A retired lane only turns its mail away, and may have outlived its progress thread.
            step();
        }
    }
}
