package io.viceroy.internal.transport;

import io.viceroy.internal.memory.region.Region;
import io.viceroy.internal.protocol.ConnectionInfo;
import io.viceroy.internal.topology.Adapter;
import io.viceroy.wire.Access;
import java.net.InetSocketAddress;
import java.util.List;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** One transport on one device. Thread-safe. The methods that make or close something may block. */
public interface Domain extends AutoCloseable {
    /** How a channel reaches the local side of a transfer. */
    enum Reach {
        DIRECT,
        /** Once it has been {@linkplain #register registered}. */
        REGISTERED,
        /** Only through a copy in memory that it can reach. */
        STAGED
    }

    String transport();

    /** Returns a few words for users, such as {@code "verbs on mlx5_0, RoCE v2"}. */
    String description();

    /**
     * Returns whether keys are checked by the client's library and not by the owner. Then closing an {@link Exposure}
     * stops nobody: each client must have released its key, or its {@link Responder} must be fenced.
     */
    boolean isCooperative();

    /** Returns the NIC that this domain runs on, if it is one of perhaps several. */
    default @Nullable Adapter adapter() {
        return null;
    }

    /** Returns whether this domain's link has never been up, as on a port without a cable. */
    default boolean awaitsLink() {
        return false;
    }

    /** Returns the names of the NICs that some domains run on, each once. */
    static List<String> cardNames(Stream<Domain> domains) {
        return domains.flatMap(domain -> Stream.ofNullable(domain.adapter()))
                .map(Adapter::device)
                .distinct()
                .toList();
    }

    /**
     * Returns whether only a {@linkplain Responder#fence fence} is sure to stop a client that has not released its key,
     * or one of its requests that was {@linkplain Outcome#LOST lost}.
     */
    default boolean fencesToRevoke() {
        return isCooperative();
    }

    /** Returns false if this domain refuses to export mapped files, and leaves them to the {@link FileFallback}. */
    default boolean exportsFiles() {
        return true;
    }

    /** Returns whether this domain is a node's {@link FileFallback}. */
    default boolean isFileFallback() {
        return false;
    }

    /** Returns whether any of this domain's keys {@linkplain RemoteRegion#can can} do something. */
    default boolean can(Ability ability) {
        return ability == Ability.WRITES;
    }

    /** Returns over how many channels a large transfer to that owner should be spread. */
    default int streams(InetSocketAddress owner) {
        return 1;
    }

    /** Makes the client's end of a channel to the owner whose control link answered at that address. */
    Channel open(InetSocketAddress owner);

    default Protection protection() {
        return Protection.NONE;
    }

    /** The same as {@link #open}, under TLS, for a domain whose protection is {@link Protection#ENCRYPTABLE}. */
    default Channel openEncrypted(InetSocketAddress owner) {
        throw new UnsupportedOperationException(transport() + " cannot encrypt");
    }

    /**
     * Returns how channels reach a local region. A mapped file is always staged: it may be cut short at any time, which
     * would crash a native copy or break a socket that other transfers share. A NIC's writes would bypass the file
     * system.
     */
    default Reach reach(Region region) {
        return region.isFile() ? Reach.STAGED : reachOfMemory(region);
    }

    /** The same for a region that is no mapped file. An accelerator's memory that fails to register is staged too. */
    default Reach reachOfMemory(Region region) {
        return region.device() == null ? Reach.DIRECT : Reach.STAGED;
    }

    /** Registers a whole region for local access alone. The caller holds a use of it. */
    default Registration register(Region region) {
        return Registration.NONE;
    }

    Poller newPoller();

    /** Ranks how well this domain suits a client. Of a transport's domains, the highest accepts the channel. */
    default int affinity(ConnectionInfo client) {
        return 0;
    }

    /** Returns whether {@link #accept} may take seconds, and so needs a thread of its own. */
    default boolean acceptsSlowly() {
        return false;
    }

    /**
     * Makes the owner's end of a channel.
     *
     * @param access the most that the channel may do, whatever keys it presents
     * @throws io.viceroy.wire.ViceroyException if this domain cannot reach the client
     */
    Responder accept(ConnectionInfo client, Access access);

    /**
     * Opens exactly these bytes, at least one, to every channel that shows the key. The caller holds a use of the
     * region until it has closed the exposure, and has checked that the memory allows the access.
     *
     * @throws io.viceroy.wire.ViceroyException of the kind {@code REFUSED} if this transport cannot reach such memory,
     *     so that the next is tried, or of the kind {@code OUT_OF_RESOURCES}
     */
    Exposure expose(Region region, long offset, long length, Access access);

    /** Closes the domain, and all that it made which is still open. Closing anything twice is fine. */
    @Override
    void close();
}
