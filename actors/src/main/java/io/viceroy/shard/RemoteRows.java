package io.viceroy.shard;

import static java.util.Objects.requireNonNull;

import io.viceroy.Deadline;
import io.viceroy.Viceroy;
import io.viceroy.tensor.Tensor;
import io.viceroy.wire.ViceroyException;
import java.time.Duration;

/**
 * Gathers rows of a set's tensors by their global ids, from whichever ranks hold them, and keeps no local copy. Each call
 * reads one version, and fails over among replicas within its deadline. Thread-safe: share one among all requests.
 *
 * {@snippet :
 * RemoteRows embeddings = RemoteRows.of(node, "embeddings", "trainer-0:7400");
 * long version = embeddings.gather("table", ids, rows, Duration.ofMillis(200));
 * }
 */
public final class RemoteRows implements AutoCloseable {
    private final Viceroy node;
    private final RowRouter router;
    private final VersionFloor floor = new VersionFloor();

    private RemoteRows(Viceroy node, RowRouter router) {
        this.node = node;
        this.router = router;
    }

    /**
     * Starts to track who holds a set, and returns at once. That goes on until this is closed, or its node is.
     *
     * @param address the {@code host:port} of the set's directory, or of any of its ranks. None need be up yet
     */
    public static RemoteRows of(Viceroy node, String name, String address) {
        return new RemoteRows(node, RowRouter.start(node, name, requireNonNull(address, "address")));
    }

    /**
     * Reads the given rows, which may repeat, into the destination's rows in order. After a failure other than {@code
     * MISUSE}, the destination's contents are undefined.
     *
     * @param tensor a global name
     * @param ids positions in the first dimension of the global tensor
     * @param destination has a row for each id, and the tensor's dtype unless it is a {@linkplain Tensor#casting casting}
     *     view. Or it is a plain buffer of that size
     * @return the number of the version that all rows are from. It is no lower than any that this object had
     *     returned when the call began, unless all ranks that had come so far have left and a new rank has started
     * @throws ViceroyException of the kind {@code TIMEOUT}, which says what the call was waiting for, {@code NOT_FOUND}
     *     if the set has no such tensor, or {@code MISUSE} for a wrong id or destination
     */
    public long gather(String tensor, long[] ids, Tensor destination, Duration deadline) {
        Gather gather = new Gather(
                node,
                router,
                floor,
                requireNonNull(tensor, "tensor"),
                requireNonNull(ids, "ids"),
                requireNonNull(destination, "destination"));
        return Deadline.in(deadline).call(gather::run);
    }

    /** Stops tracking the set. Later calls, and those that wait for a rank, fail with {@code CLOSED}. Closing twice is fine. */
    @Override
    public void close() {
        router.close();
    }
}
