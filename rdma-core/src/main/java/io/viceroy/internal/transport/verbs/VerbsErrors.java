package io.viceroy.internal.transport.verbs;

import static io.viceroy.internal.linux.NativeException.EACCES;
import static io.viceroy.internal.linux.NativeException.ENOENT;
import static io.viceroy.internal.linux.NativeException.ENOMEM;
import static io.viceroy.internal.linux.NativeException.EPERM;

import io.viceroy.internal.linux.LockedMemory;
import io.viceroy.internal.linux.NativeException;
import io.viceroy.internal.runtime.failure.Failures;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.util.OptionalLong;

/**
 * Turns a failed call of libibverbs into an error that says what to do. Some calls give an errno a meaning of their
 * own.
 */
final class VerbsErrors {
    static final int EIO = 5;
    private static final int EFAULT = 14;
    private static final int ENFILE = 23;
    private static final int EMFILE = 24;
    private static final int ENOSPC = 28;
    private static final int ENETUNREACH = 101;
    private static final int ETIMEDOUT = 110;
    private static final int EHOSTUNREACH = 113;

    private VerbsErrors() {}

    /** On RoCE, connecting looks the peer's MAC address up, and gives that only a second. */
    static boolean isUnansweredLookup(ViceroyException failure) {
        return failure.getCause() instanceof NativeException cause && cause.errno() == ETIMEDOUT;
    }

    static ViceroyException general(NativeException failure) {
        return switch (failure.errno()) {
            case EMFILE, ENFILE -> error(Kind.OUT_OF_RESOURCES, failure, "raise the limit on open files ('ulimit -n')");
            case ENOMEM, ENOSPC -> error(Kind.OUT_OF_RESOURCES, failure, "the NIC or the host is out of resources");
            default -> new ViceroyException(Kind.REFUSED, Failures.words(failure), failure);
        };
    }

    static ViceroyException opening(NativeException failure) {
        return switch (failure.errno()) {
            case EACCES, EPERM, ENOENT ->
                error(Kind.REFUSED, failure, "let this user, or this container, open /dev/infiniband/uverbs*");
            default -> general(failure);
        };
    }

    /** For regions, and for queues, which most NICs pin too. */
    static ViceroyException pinning(NativeException failure) {
        OptionalLong limitBytes = LockedMemory.limitBytes();
        // A limit of zero gives EPERM.
        if (limitBytes.isPresent() && failure.errno() == (limitBytes.getAsLong() == 0 ? EPERM : ENOMEM)) {
            return error(
                    Kind.OUT_OF_RESOURCES,
                    failure,
                    ("the limit on locked memory (RLIMIT_MEMLOCK) is %d bytes: raise it with 'ulimit -l unlimited',"
                                    + " systemd's LimitMEMLOCK=infinity or Docker's --ulimit memlock=-1")
                            .formatted(limitBytes.getAsLong()));
        }
        return failure.errno() == EFAULT
                ? error(Kind.REFUSED, failure, "the kernel will not pin this memory: copy it into an allocated tensor")
                : general(failure);
    }

    static ViceroyException connecting(NativeException failure) {
        return switch (failure.errno()) {
            case ENETUNREACH, EHOSTUNREACH, ETIMEDOUT ->
                error(
                        Kind.REFUSED,
                        failure,
                        "check the route between the two NICs, or choose others in viceroy.devices");
            default -> general(failure);
        };
    }

    private static ViceroyException error(Kind kind, NativeException failure, String fix) {
        return new ViceroyException(kind, failure.getMessage() + "; " + fix, failure);
    }
}
