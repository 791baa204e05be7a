package io.viceroy.internal.engine;

import io.viceroy.internal.cache.Entry;
import io.viceroy.internal.memory.region.Region;
import io.viceroy.internal.runtime.failure.Faults;
import io.viceroy.internal.runtime.metrics.Counter;
import io.viceroy.internal.runtime.metrics.Counters;
import io.viceroy.internal.topology.Rails;
import io.viceroy.internal.transport.Ability;
import io.viceroy.internal.transport.Direction;
import io.viceroy.internal.transport.Registration;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * The progress of one {@link Copy}, or of one stripe of a large copy. A part holds a use of the local memory until it
 * ends. At any moment it belongs to the router or to one lane, and only that holder touches it.
 */
final class Part {
    /** A part that gets nowhere on this many channels in a row fails. */
    private static final int MAX_ATTEMPTS = 8;

    final Operation operation;
    final Copy copy;
    private final int index;
    private final Share share;

    /** The next stripe of the same copy, kept so that a later run need not allocate it. */
    private @Nullable Part nextStripe;

    @Nullable
    Part next;

    /** The job that the part was last added to. */
    @Nullable
    Job job;

    /** Which of the parallel channels to the owner the part takes. */
    int rail;

    /** The bytes from here to {@link #end} are still to be posted. */
    long position;

    long end;
    int requestsInFlight;

    /** Whether the part is still in its job, with bytes to post. */
    boolean queued;

    boolean staged;

    /** The route that the part has or had last, which says how a slow or failed transfer went. */
    @Nullable
    Route lastRoute;

    private @Nullable Entry entry;

    private @Nullable Route route;
    private @Nullable ViceroyException failure;
    private @Nullable Lane bypassed;

    /** The NICs that the part and its stripes use, and which of their rails is its own. */
    private int nics;

    private int turn;
    private boolean placed;
    private boolean striped;
    private boolean reachedOwner;
    private int attempts;
    private int railsPassed;

    Part(Operation operation, Copy copy, int index, Share share) {
        this.operation = operation;
        this.copy = copy;
        this.index = index;
        this.share = share;
    }

    void reset(@Nullable Part next) {
        this.next = next;
        rail = 0;
        position = 0;
        end = copy.byteSize;
        nics = Rails.NO_NICS;
        turn = 0;
        placed = false;
        striped = false;
        reachedOwner = false;
        attempts = 0;
        railsPassed = 0;
        lastRoute = null;
    }

    Route route() {
        return Objects.requireNonNull(route);
    }

    Job job() {
        return Objects.requireNonNull(job);
    }

    /** Switches to a route, or to none. */
    void take(@Nullable Route next) {
        if (route != null && operation.isLong()) {
            route.lane.countLongPart(-1);
        }
        route = next;
        if (next != null) {
            lastRoute = next;
        }
        if (next != null && operation.isLong()) {
            next.lane.countLongPart(1);
        }
    }

    /** Takes over a use of the registration that the part's requests need, and releases the previous one. */
    void use(@Nullable Entry next) {
        Entry last = entry;
        entry = next;
        if (last != null) {
            last.release();
        }
    }

    Registration registration() {
        return entry == null ? Registration.NONE : entry.registration();
    }

    boolean isPlaced(Rails rails) {
        return placed || !(rails.spansCards() || (share.isSpread() && rails.count() > 1));
    }

    /**
     * Moves to a rail of the nearest NICs, once, and returns whether that is another rail. An accelerator suffers more from
     * a far NIC than the host's memory does, so an export on one decides unless the local memory is on one too.
     */
    boolean place(Route first) {
        Rails rails = first.lane.rails();
        if (isPlaced(rails)) {
            return false;
        }
        placed = true;
        Region region = copy.region();
        if (rails.spansCards()) {
            nics = region.device() == null && first.nearNics != Rails.NO_NICS
                    ? first.nearNics
                    : rails.nearestTo(region.place());
        }
        int choices = countRails(first);
        // Many tensors use all the rails, and each always the same one.
        turn = share.isSpread() ? share.turnAmong(choices) : Math.floorMod(region.hashCode(), choices);
        rail = rails.railOn(nics, turn);
        return rail != 0;
    }

    /**
     * The owners of one transfer share its tcp connections by their bytes. Were each to take all, they would overflow the
     * queue before this host's link, and some would stall for seconds.
     */
    private int countRails(Route route) {
        int all = route.lane.rails().countOn(nics);
        return route.lane.isStream() ? share.outOf(all) : all;
    }

    /** Moves to the rail of an ability that the part's route lacks. */
    void divertTo(Ability ability) {
        placed = true;
        rail = ability.rail();
    }

    boolean isDiverted() {
        return Ability.ofRail(rail) != null;
    }

    boolean mayBypass() {
        return bypassed == null && !operation.isLong() && !isDiverted();
    }

    /** Takes the bypass rail in place of a clogged lane. */
    void bypass(Lane clogged) {
        bypassed = clogged;
        rail = Rails.BYPASS;
    }

    /** Returns the clogged lane that the part is passing, if it is on the bypass rail. */
    @Nullable
    Lane bypassedLane() {
        return rail == Rails.BYPASS ? bypassed : null;
    }

    /** The bypass only saves time, so a part that meets trouble there goes back to the first rail. */
    private boolean leaveBypass() {
        if (rail != Rails.BYPASS) {
            return false;
        }
        rail = 0;
        return true;
    }

    /** Leaves a NIC that cannot register the local memory. Returns false if the part has tried every NIC. */
    boolean tryNextNic(Rails rails) {
        if (!rails.spansCards() || ++railsPassed >= rails.count()) {
            return false;
        }
        rail = (rail + 1) % rails.count();
        return true;
    }

    /** Keeps the first of several equal stripes, and links a part for each of the others behind itself. */
    void stripe(Route first) {
        if (striped || position > 0 || isDiverted()) {
            return;
        }
        striped = true;
        Rails rails = first.lane.rails();
        int stripes = countRails(first);
        long stripeBytes = Math.ceilDiv(end, stripes);
        Part stripe = this;
        for (int other = stripes - 1; other > 0; other--) {
            if (stripe.nextStripe == null) {
                stripe.nextStripe = new Part(operation, copy, index, share);
            }
            stripe = stripe.nextStripe;
            if (!copy.tryRetain()) {
                return;
            }
            stripe.reset(next);
            stripe.striped = true;
            stripe.placed = true;
            stripe.rail = rails.railOn(nics, turn + other);
            stripe.position = other * stripeBytes;
            stripe.end = end;
            operation.addPart();
            next = stripe;
            end = stripe.position;
        }
    }

    /** Returns whether more may be posted. Fails the part if its operation was aborted or its tensor closed. */
    boolean mayGoOn() {
        if (failure == null) {
            failure = operation.abortCause();
        }
        if (failure == null && copy.region().isClosed()) {
            failure = Causes.TENSOR_CLOSED;
        }
        return failure == null;
    }

    /** Notes why the part will fail. An earlier cause stands. */
    void fail(ViceroyException cause) {
        if (mayGoOn()) {
            failure = cause;
        }
    }

    void failUnlessBypassing(ViceroyException cause) {
        if (!leaveBypass()) {
            fail(cause);
        }
    }

    void moved(long bytes) {
        reachedOwner = true;
        attempts = 0;
        operation.moved(bytes);
    }

    /** Notes that a request may have had an effect, although it did not succeed. */
    void mayHaveReachedOwner() {
        reachedOwner = true;
    }

    /** Has everything from a request's start posted again. */
    void rewind(long from) {
        position = Math.min(position, from);
    }

    /** Notes that a channel did not carry the part, and fails the part if too many in a row have not. */
    void countFailedChannel(String reason) {
        if (!leaveBypass() && ++attempts > MAX_ATTEMPTS) {
            fail(new ViceroyException(
                    Kind.PEER_LOST, "%d channels in a row failed: %s".formatted(MAX_ATTEMPTS, reason)));
        }
    }

    /** Returns whether there is nothing left to post, now or on another channel. */
    boolean isOver() {
        return failure != null || position == end;
    }

    /** Ends the part, even if the heap is full. The operation may be running again by the time this returns. */
    void end(Counters counters) {
        ViceroyException cause = failure;
        if (cause != null) {
            boolean mayHaveLanded = copy.direction == Direction.WRITE && (reachedOwner || striped);
            operation.partFailed(index, cause, mayHaveLanded);
            counters.add(Counter.TRANSFER_ERRORS, 1);
        }
        take(null);
        job = null;
        bypassed = null;
        try {
            use(null);
        } catch (OutOfMemoryError e) {
            // The use has ended. The cache has only failed to list the registration as idle.
            Faults.report(e);
        }
        copy.release();
        operation.partEnded(this);
    }
}
