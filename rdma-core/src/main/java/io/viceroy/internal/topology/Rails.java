package io.viceroy.internal.topology;

import java.util.List;
import java.util.function.Function;

/**
 * The parallel channels to one owner: a number of streams over each of some NICs. Rail {@code r} is on NIC {@code r %
 * nics}. A transfer uses only the NICs nearest to its memory, since the way to any other leads through a processor.
 *
 * <p>A set of NICs is an {@code int} with a bit for each, so that choosing allocates nothing.
 */
public final class Rails {
    public static final int MAX = Integer.SIZE;
    public static final int MAX_STREAMS = 16;

    /** One more rail, on which short transfers pass long ones where a channel is a single stream of bytes. */
    public static final int BYPASS = MAX;

    public static final int NO_NICS = 0;
    public static final Rails ONE = new Rails(List.of(), 1);

    private final List<Adapter> nics;
    private final int width;
    private final int streams;

    /** @param nics none for a transport that knows of no NICs */
    public Rails(List<Adapter> nics, int streams) {
        this.nics = nics;
        this.width = Math.max(1, nics.size());
        this.streams = Math.min(streams, MAX / width);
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
        return width > 1;
    }

    public int count() {
        return width * streams;
    }

    /** Returns which of its NIC's streams a rail is. */
    public int streamOf(int rail) {
        return rail / width % streams;
    }

    public int nearestTo(Place place) {
        int nearest = NO_NICS;
        int shortest = Integer.MAX_VALUE;
        for (int nic = 0; nic < nics.size(); nic++) {
            int distance = nics.get(nic).place().distanceTo(place);
            if (distance <= shortest) {
                nearest = (distance < shortest ? NO_NICS : nearest) | 1 << nic;
                shortest = distance;
            }
        }
        return nearest;
    }

    public int named(List<String> devices) {
        int named = NO_NICS;
        for (int nic = 0; nic < nics.size(); nic++) {
            named |= devices.contains(nics.get(nic).device()) ? 1 << nic : NO_NICS;
        }
        return named;
    }

    /** Returns how many rails some NICs have. {@link #NO_NICS} stands for all, here and below. */
    public int countOn(int chosen) {
        return Integer.bitCount(present(chosen)) * streams;
    }

    /** Returns one of the rails of some NICs. Successive turns come to each NIC, and then to its next stream. */
    public int railOn(int chosen, int turn) {
        int left = present(chosen);
        int size = Integer.bitCount(left);
        for (int skipped = 0; skipped < turn % size; skipped++) {
            left &= left - 1;
        }
        return Integer.numberOfTrailingZeros(left) + turn / size % streams * width;
    }

    /** A part may have chosen among another transport's NICs, before it fell back to this one. */
    private int present(int chosen) {
        int all = -1 >>> (Integer.SIZE - width);
        return (chosen & all) == NO_NICS ? all : chosen & all;
    }
}
