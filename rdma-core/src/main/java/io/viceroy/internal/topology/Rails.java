package io.viceroy.internal.topology;

import java.util.List;
import java.util.function.Function;

/**
 * The parallel channels to one owner: a number of streams over each of some NICs. Rail {@code r} is on NIC {@code r %
 * nics}. A large transfer is striped over all rails, and a shorter one takes the NIC nearest to its memory.
 */
public final class Rails {
    public static final int MAX = 16;

    /** One more rail, on which short transfers pass long ones where a channel is a single stream of bytes. */
    public static final int BYPASS = MAX;

    public static final Rails ONE = new Rails(List.of(Place.UNKNOWN), 1);

    private final List<Place> nics;
    private final int count;

    public Rails(List<Place> nics, int streams) {
        this.nics = nics;
        count = Math.min(MAX, nics.size() * streams);
    }

    /** Returns the fastest of the NICs that are up. Stripes are equal, so a slower NIC would hold the others back. */
    public static <T> List<T> worthStriping(List<T> nics, Function<T, Adapter> adapter) {
        List<T> up = nics.stream().filter(nic -> adapter.apply(nic).active()).toList();
        int fastest = up.stream()
                .map(adapter)
                .mapToInt(Adapter::gigabitsPerSecond)
                .max()
                .orElse(0);
        return up.stream()
                .filter(nic -> adapter.apply(nic).gigabitsPerSecond() == fastest)
                .limit(MAX)
                .toList();
    }

    public boolean spansCards() {
        return nics.size() > 1;
    }

    public int count() {
        return count;
    }

    /**
     * Returns the rail for one of the parts of a large batch, without allocating. They share out the rails of the nearest
     * NICs.
     *
     * @param share where the part lies among the bytes for its owner, from 0 up to 1
     */
    public int spread(Place place, double share) {
        int streams = count / nics.size();
        int turn = (int) (share * ties(place) * streams);
        return nearest(place, turn / streams) + turn % streams * nics.size();
    }

    /**
     * Returns the rail for some memory, without allocating.
     *
     * @param salt picks among equally near NICs, so that many tensors use them all and each tensor one
     */
    public int nearest(Place place, int salt) {
        int shortest = shortestDistanceTo(place);
        for (int nic = 0, skip = Math.floorMod(salt, ties(place)); ; nic++) {
            if (nics.get(nic).distanceTo(place) == shortest && skip-- == 0) {
                return nic;
            }
        }
    }

    private int ties(Place place) {
        int shortest = shortestDistanceTo(place);
        int ties = 0;
        for (int nic = 0; nic < nics.size(); nic++) {
            ties += nics.get(nic).distanceTo(place) == shortest ? 1 : 0;
        }
        return ties;
    }

    private int shortestDistanceTo(Place place) {
        int shortest = Integer.MAX_VALUE;
        for (int nic = 0; nic < nics.size(); nic++) {
            shortest = Math.min(shortest, nics.get(nic).distanceTo(place));
        }
        return shortest;
    }
}
