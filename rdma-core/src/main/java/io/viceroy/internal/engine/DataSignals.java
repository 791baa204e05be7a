package io.viceroy.internal.engine;

import io.viceroy.internal.error.FailureDetails;
import io.viceroy.internal.memory.Memory;
import io.viceroy.internal.memory.region.Region;
import io.viceroy.internal.signal.SignalBody;
import io.viceroy.internal.signal.SignalDeclined;
import io.viceroy.internal.signal.SignalKind;
import io.viceroy.internal.transport.Ability;
import io.viceroy.internal.transport.DirectAccess;
import io.viceroy.wire.Access;
import io.viceroy.wire.DType;
import io.viceroy.wire.Layout;
import io.viceroy.wire.RemoteTensor;
import io.viceroy.wire.ViceroyException;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import org.jspecify.annotations.Nullable;

/**
 * Sends notifications and atomics over cached routes, past the actors. On a lane a signal counts as a write, which is
 * posted again only if it was certainly not sent. Thread-safe.
 */
public final class DataSignals {
    private final Engine engine;
    private final Memory memory;
    private final Router router;
    private final SpareWaiters spares;
    private volatile @Nullable Region standIn;

    DataSignals(Engine engine, Memory memory, Router router) {
        this.engine = engine;
        this.memory = memory;
        this.router = router;
        this.spares = new SpareWaiters(() -> engine.newWaiter(Plan.of(new Copy())));
    }

    /**
     * Runs a signal to its end, without allocating once it is warm, and returns what an atomic found.
     *
     * @param offset of an atomic's word in the export
     */
    public long run(
            SignalKind kind, RemoteTensor handle, long offset, long operand, long desired, @Nullable Duration deadline)
            throws SignalDeclined {
        DirectAccess direct = routeFor(kind, handle, deadline).direct;
        if (direct != null) {
            return apply(direct, kind, handle, offset, operand, desired);
        }
        Waiter waiter = spares.take();
        SignalBody body = waiter.operation().firstCopy().setSignal(handle, offset, standIn());
        body.set(kind, operand, desired);
        engine.run(waiter, 1, deadline);
        boolean isApplied = body.isApplied();
        long found = body.found();
        spares.giveBack(waiter);
        if (!isApplied) {
            throw new SignalDeclined();
        }
        return found;
    }

    /** A signal that runs in the background. Once its transfer has succeeded, the body has the answer. */
    public record Submitted(Engine.Submitted transfer, SignalBody body) {}

    /** Starts a signal, and returns without blocking. */
    public Submitted submit(
            SignalKind kind, RemoteTensor handle, long offset, long operand, long desired, @Nullable Duration deadline)
            throws SignalDeclined {
        DirectAccess direct = routeFor(kind, handle, deadline).direct;
        Copy copy = new Copy();
        SignalBody body = copy.setSignal(handle, offset, standIn()).set(kind, operand, desired);
        if (direct != null) {
            body.markApplied(apply(direct, kind, handle, offset, operand, desired));
            return new Submitted(Engine.Submitted.done(), body);
        }
        return new Submitted(engine.submit(Plan.ofSignal(copy), deadline), body);
    }

    private static long apply(
            DirectAccess direct, SignalKind kind, RemoteTensor handle, long offset, long operand, long desired)
            throws SignalDeclined {
        try {
            long found = direct.applyAtomic(kind, offset, operand, desired);
            VirtualThreadYield.maybeAfter(Long.BYTES);
            return found;
        } catch (ViceroyException e) {
            throw FailureDetails.at(e, handle.owner(), handle.name());
        }
    }

    private Route routeFor(SignalKind kind, RemoteTensor handle, @Nullable Duration deadline) throws SignalDeclined {
        Route route = engine.mayStartAtOnce(deadline) ? router.routeOfSignal(handle, abilityFor(kind)) : null;
        if (route == null || route.access != Access.READ_WRITE || route.length != handle.exportByteSize()) {
            throw new SignalDeclined();
        }
        return route;
    }

    /** Gets a route for an export's later signals in the background, if it has none. Without one they are only slower. */
    public void prepare(SignalKind kind, RemoteTensor handle) {
        router.prepare(handle, abilityFor(kind));
    }

    static Ability abilityFor(SignalKind kind) {
        return kind == SignalKind.NOTIFICATION ? Ability.NOTIFICATIONS : Ability.ATOMICS;
    }

    /** A lane's parts all have local memory, which a signal never touches. */
    private Region standIn() {
        Region region = standIn;
        if (region == null) {
            region = memory.wrap(MemorySegment.ofArray(new long[1]), Layout.of(DType.I64, 1))
                    .region();
            standIn = region;
        }
        return region;
    }
}
