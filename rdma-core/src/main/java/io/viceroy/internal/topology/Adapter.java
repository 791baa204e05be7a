package io.viceroy.internal.topology;

import java.util.List;

/**
 * One port of an RDMA NIC.
 *
 * @param gigabitsPerSecond zero if unknown
 */
public record Adapter(String device, int port, Place place, boolean active, int gigabitsPerSecond) {
    /** Returns the devices of those ports that are nearest to a place, once for each port. */
    public static List<String> nearestTo(Place place, List<Adapter> ports) {
        int shortest = ports.stream()
                .mapToInt(port -> port.place.distanceTo(place))
                .min()
                .orElse(0);
        return ports.stream()
                .filter(port -> port.place.distanceTo(place) == shortest)
                .map(Adapter::device)
                .toList();
    }
}
