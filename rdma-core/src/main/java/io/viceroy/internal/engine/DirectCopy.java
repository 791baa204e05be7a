package io.viceroy.internal.engine;

import io.viceroy.internal.engine.TransferTimer.Work;
import io.viceroy.internal.error.FailureDetails;
import io.viceroy.internal.memory.LocalTensor;
import io.viceroy.internal.memory.region.Region;
import io.viceroy.internal.runtime.metrics.Counter;
import io.viceroy.internal.transport.DirectAccess;
import io.viceroy.internal.transport.Direction;
import io.viceroy.internal.transport.Outcome;
import io.viceroy.wire.Access;
import io.viceroy.wire.Layout;
import io.viceroy.wire.RemoteTensor;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;

/**
 * Lets a blocking caller make a short contiguous copy itself, where the route has {@link DirectAccess}. Any unusual or
 * wrong call is left to the lanes, so that errors are worded in one place. Thread-safe.
 */
final class DirectCopy {
    /** Microseconds of copying, which need no deadline. */
    private static final long MAX_BYTES = 64 << 10;

    private final Router router;
    private final TransferTimer stopwatch;
    private final TransferTrace trace;

    DirectCopy(Router router, TransferTimer stopwatch, TransferTrace trace) {
        this.router = router;
        this.stopwatch = stopwatch;
        this.trace = trace;
    }

    /** Returns whether the copy is done. If it is, or if it throws, it has stopped the stopwatch. */
    boolean tryRun(long start, Direction direction, LocalTensor tensor, RemoteTensor handle) {
        Layout local = tensor.layout();
        Layout remote = handle.layout();
        long bytes = local.byteSize();
        if (bytes > MAX_BYTES || bytes != remote.byteSize() || !local.isContiguous() || !remote.isContiguous()) {
            return false;
        }
        Route route = router.cachedRoute(handle, 0);
        if (route == null || route.direct == null || !isAllowed(direction, tensor, handle, route)) {
            return false;
        }
        Region region = tensor.region();
        if (region.device() != null
                || region.isFile()
                || !Copy.match(local, null, remote, null)
                || !region.tryRetain()) {
            return false;
        }
        Outcome outcome;
        try {
            long remoteAt = remote.offset() * remote.dtype().bits() / Byte.SIZE;
            outcome = route.direct.copy(direction, region.segment(), tensor.byteOffset(), remoteAt, bytes);
        } finally {
            region.release();
        }
        if (outcome == Outcome.LOST) {
            throw lost(start, Work.of(direction), handle, route);
        }
        if (outcome == Outcome.DONE) {
            route.counters.add(direction == Direction.READ ? Counter.BYTES_READ : Counter.BYTES_WRITTEN, bytes);
            VirtualThreadYield.maybeAfter(bytes);
            stopwatch.stop(start, Work.of(direction), route, null);
        }
        return outcome == Outcome.DONE;
    }

    private static boolean isAllowed(Direction direction, LocalTensor tensor, RemoteTensor handle, Route route) {
        return handle.exportByteSize() == route.length
                && (direction == Direction.READ
                        ? !tensor.region().segment().isReadOnly() && tensor.lease() == null
                        : handle.access() == Access.READ_WRITE && route.access == Access.READ_WRITE);
    }

    private ViceroyException lost(long start, Work work, RemoteTensor handle, Route route) {
        route.counters.add(Counter.TRANSFER_ERRORS, 1);
        ViceroyException failure = FailureDetails.at(
                FailureDetails.withUnknownOutcome(new ViceroyException(Kind.PEER_LOST, "the channel broke")),
                handle.owner(),
                handle.name());
        stopwatch.stop(start, work, route, failure);
        trace.report(work, handle, route, handle.byteSize(), 0, failure);
        return failure;
    }
}
