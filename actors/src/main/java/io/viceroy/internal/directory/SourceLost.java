package io.viceroy.internal.directory;

import io.viceroy.internal.runtime.failure.Failures;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.UUID;
import java.util.stream.Stream;

/** Says that one source has died, stalled or moved on, so that another may serve in its place. */
public final class SourceLost extends RuntimeException {
    private static final long serialVersionUID = 1;
    private static final Set<Kind> OF_A_SOURCE =
            Set.of(Kind.PEER_LOST, Kind.TIMEOUT, Kind.STALE_HANDLE, Kind.OVERTAKEN, Kind.NOT_FOUND, Kind.REFUSED);

    private final UUID source;
    private final ViceroyException failure;

    private SourceLost(UUID source, ViceroyException failure) {
        super(null, failure, false, false);
        this.source = source;
        this.failure = failure;
    }

    /** Blames a source for a failure, unless that is of a kind that any other source would meet too. */
    public static RuntimeException blame(UUID source, Throwable failure) {
        ViceroyException typed = Failures.typed(failure, Kind.PEER_LOST);
        return isOfASource(typed) ? new SourceLost(source, typed) : typed;
    }

    public static boolean isOfASource(ViceroyException failure) {
        return OF_A_SOURCE.contains(failure.kind());
    }

    /** Finds the lost source within a future's failure. */
    public static Optional<SourceLost> within(Throwable failure) {
        return Stream.iterate(failure, Objects::nonNull, Throwable::getCause)
                .filter(SourceLost.class::isInstance)
                .map(SourceLost.class::cast)
                .findFirst();
    }

    public UUID source() {
        return source;
    }

    public ViceroyException failure() {
        return failure;
    }
}
