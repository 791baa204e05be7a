package io.viceroy.internal.directory;

import io.viceroy.internal.error.FailureDetails;
import io.viceroy.internal.text.Address;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;

/** Words for the failure of a directory whose address the user has never given. */
public final class Referrals {
    private Referrals() {}

    /** Adds to a failure to reach a directory which node has referred to it. Any other failure stays as it is. */
    public static ViceroyException explained(ViceroyException failure, Address node, Address directory) {
        if (failure.kind() != Kind.PEER_LOST && failure.kind() != Kind.TIMEOUT && failure.kind() != Kind.REFUSED) {
            return failure;
        }
        String reason = "cannot ask this directory, to which %s reports (viceroy.directory): %s"
                .formatted(node, failure.reason());
        return FailureDetails.at(
                new ViceroyException(failure.kind(), reason, failure),
                directory.toString(),
                failure.buffer().orElse(null));
    }
}
