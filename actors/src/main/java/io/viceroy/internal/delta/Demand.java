package io.viceroy.internal.delta;

import io.viceroy.internal.protocol.Edge;
import io.viceroy.internal.protocol.Message;
import io.viceroy.internal.protocol.Protocol;
import java.util.HashMap;
import java.util.Map;

/** What readers have asked of a publisher's deltas. A request lasts for as many commits as a log has steps. */
final class Demand {
    /** However many readers there are. An edge past this costs its readers the chunks that it would have cut. */
    private static final int MAX_EDGES = 16 * Protocol.MAX_ITEMS;

    private final Map<Edge, Long> lastAskedByEdge = new HashMap<>();
    private long commits;
    private long lastAsked = Long.MIN_VALUE;
    private int blockBytes;

    void add(Message.GetDeltas request) {
        lastAsked = commits;
        blockBytes = Math.max(request.blockBytes(), BlockGrid.LEAST_BLOCK_BYTES);
        for (Edge edge : request.edges()) {
            if (lastAskedByEdge.size() < MAX_EDGES || lastAskedByEdge.containsKey(edge)) {
                lastAskedByEdge.put(edge, commits);
            }
        }
    }

    void noteCommit() {
        commits++;
        lastAskedByEdge.values().removeIf(this::hasLapsed);
    }

    boolean exists() {
        return !hasLapsed(lastAsked);
    }

    private boolean hasLapsed(long askedAtCommit) {
        return askedAtCommit < commits - LogHeader.MAX_STEPS;
    }

    int blockBytes() {
        return blockBytes;
    }

    Cuts cuts() {
        return new Cuts(lastAskedByEdge.keySet());
    }
}
