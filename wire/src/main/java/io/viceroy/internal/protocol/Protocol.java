package io.viceroy.internal.protocol;

/** The versions that this release speaks, and the limits that every version keeps. */
public final class Protocol {
    public static final int OLDEST_VERSION = 1;
    public static final int NEWEST_VERSION = 1;

    /** The capability to answer {@link Message.GetRun}. */
    public static final String RUNS = "runs";

    /** The capability to understand {@link Message.DescribedLent}. */
    public static final String LENDING = "lending";

    /** The capability to keep a directory, and so to answer {@link Message.OfDirectory}. */
    public static final String DIRECTORY = "directory";

    /** The capability to answer {@link Message.GetDeltas}. */
    public static final String DELTAS = "deltas";

    /** The capability to understand {@link RemoteKey.ProcessMemory}. */
    public static final String PROCESS_MEMORY = "process-memory";

    /** The capability to answer {@link Message.ListCards} and {@link Message.GetSample}, and to connect a named NIC. */
    public static final String CARDS = "cards";

    /** The capability to encrypt the data connections of {@code tcp}. */
    public static final String TLS_DATA = "tls-data";

    /** Says that a node will do without that, although its control link is under TLS. */
    public static final String PLAIN_DATA = "plain-data";

    /** Begins a capability that ends with a digest of the host's identity, so that only nodes of one host share it. */
    public static final String HOST_PREFIX = "host-";

    /** The largest frame before a peer has been admitted. */
    public static final int MAX_GREETING_BYTES = 8 << 10;

    public static final int MAX_FRAME_BYTES = 8 << 20;

    /** The most names, ids or handles in one message. So many of the largest handles fit in a frame. */
    public static final int MAX_ITEMS = 1024;

    /** The most dimensions of a tensor. */
    public static final int MAX_DIMENSIONS = 64;

    /** The most characters in a published name. */
    public static final int MAX_NAME_LENGTH = 1024;

    /** The most tokens that a client proves in one greeting. */
    public static final int MAX_PROOFS = 16;

    /** The most versions that a set holds at once. */
    public static final int MAX_SLOTS = 64;

    public static final int MAX_VERSIONED_TENSORS = 1 << 20;

    /** The most publishers of one name in a directory. */
    public static final int MAX_RANKS = 8192;

    /** The longest that a directory holds back an answer for news. */
    public static final int MAX_WAIT_MILLIS = 2000;

    private Protocol() {}
}
