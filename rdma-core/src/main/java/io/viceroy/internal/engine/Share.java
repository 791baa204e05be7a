package io.viceroy.internal.engine;

import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.UUID;

/**
 * What one copy of a large transfer gets of the rails to its owner.
 *
 * @param weight the fraction of the transfer's bytes that are for that owner
 * @param position where the copy lies among the owner's copies that are too short to be striped, from 0 up to 1. It is
 *     negative unless together they are long enough to be spread over the rails.
 */
record Share(float weight, float position) {
    private static final float NOWHERE = -1;
    private static final Share ALONE = new Share(1, NOWHERE);

    /** Returns the share of each of a transfer's copies. */
    static Share[] of(List<Copy> copies) {
        Share[] shares = new Share[copies.size()];
        double total = copies.stream().mapToDouble(copy -> copy.byteSize).sum();
        if (total < Router.STRIPE_FROM_BYTES) {
            Arrays.fill(shares, ALONE);
            return shares;
        }
        Map<UUID, Owner> owners = new HashMap<>();
        Owner[] ownerOf = new Owner[shares.length];
        for (int index = 0; index < shares.length; index++) {
            Copy copy = copies.get(index);
            ownerOf[index] = owners.computeIfAbsent(copy.handle().incarnation(), _ -> new Owner());
            ownerOf[index].add(copy.byteSize);
        }
        Arrays.setAll(shares, index -> ownerOf[index].shareOfNext(copies.get(index).byteSize, total));
        return shares;
    }

    boolean isSpread() {
        return position != NOWHERE;
    }

    /** Returns which of some rails a copy takes that {@linkplain #isSpread is spread}. */
    int turnAmong(int rails) {
        return (int) (position * rails);
    }

    /** Returns how many of the transfer's connections are for this copy's owner. */
    int outOf(int connections) {
        return Math.max(1, Math.round(connections * weight));
    }

    private static final class Owner {
        private double bytes;
        private long shortBytes;
        private long shortBytesBefore;

        void add(long copyBytes) {
            bytes += copyBytes;
            shortBytes += copyBytes < Router.STRIPE_FROM_BYTES ? copyBytes : 0;
        }

        Share shareOfNext(long copyBytes, double total) {
            float position = NOWHERE;
            if (copyBytes < Router.STRIPE_FROM_BYTES && shortBytes >= Router.STRIPE_FROM_BYTES) {
                position = Math.min(Math.nextDown(1f), (shortBytesBefore + copyBytes / 2f) / shortBytes);
                shortBytesBefore += copyBytes;
            }
            return new Share((float) (bytes / total), position);
        }
    }
}
