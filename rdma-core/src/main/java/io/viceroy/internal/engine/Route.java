package io.viceroy.internal.engine;

import io.viceroy.internal.memory.accelerator.DeviceMemory;
import io.viceroy.internal.memory.region.Region;
import io.viceroy.internal.protocol.Grant;
import io.viceroy.internal.runtime.metrics.Counters;
import io.viceroy.internal.transport.Ability;
import io.viceroy.internal.transport.DirectAccess;
import io.viceroy.internal.transport.RemoteRegion;
import io.viceroy.wire.Access;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/** An export that one lane has the key to. With a route, a transfer costs no message. */
public final class Route {
    final UUID id;
    final Lane lane;
    final Counters counters;
    final RemoteRegion target;
    final @Nullable DirectAccess direct;
    final long length;
    final Access access;

    /** The NICs on the rails that end nearest to the export, if it lies on an accelerator. */
    final int nearNics;

    private final String reason;

    /** Completes when the route has been revoked and no request uses it. */
    final CompletableFuture<@Nullable Void> released = new CompletableFuture<>();

    /** Completes after that, when its key has been closed. */
    final CompletableFuture<@Nullable Void> closed = new CompletableFuture<>();

    volatile boolean revoked;

    // For the lane's driver.
    int requestsInFlight;

    Route(Lane lane, Grant.Granted grant, RemoteRegion target, String reason) {
        this.id = grant.id();
        this.lane = lane;
        this.counters = lane.counters();
        this.target = target;
        this.direct = target.directAccess();
        this.length = grant.length();
        this.access = grant.access();
        this.nearNics = lane.rails().named(grant.cards());
        this.reason = grant.way() == null ? reason : reason + "; the owner's " + grant.way();
    }

    public String transport() {
        return lane.domain().transport();
    }

    /** Says why this transport was chosen. */
    public String reason() {
        return reason;
    }

    /** Says that, and which way local memory on an accelerator takes. May block. */
    public String reasonWith(Region local) {
        DeviceMemory device = local.device();
        local.retain();
        try {
            return device == null ? reason : reason + "; the local " + lane.explain(local, device);
        } finally {
            local.release();
        }
    }

    public boolean can(Ability ability) {
        return target.can(ability);
    }

    public boolean isUsable() {
        return !revoked && !lane.isOver();
    }
}
