package io.viceroy.internal.topology;

import java.util.List;

/**
 * Where a device or some memory sits.
 *
 * @param pciPath the root complex, each bridge below it, and the device. Empty for host memory, or if unknown
 * @param numaNode negative if unknown
 */
public record Place(List<String> pciPath, int numaNode) {
    public static final Place UNKNOWN = new Place(List.of(), -1);

    /** Any path within one root complex is shorter. */
    private static final int ACROSS_ROOTS = 100;

    private static final int ACROSS_SOCKETS = 200;

    public static Place onNode(int numaNode) {
        return new Place(List.of(), numaNode);
    }

    /** Returns the PCI links between the two, or a larger number if the way leads through a processor. */
    public int distanceTo(Place other) {
        int shared = 0;
        while (shared < pciPath.size()
                && shared < other.pciPath.size()
                && pciPath.get(shared).equals(other.pciPath.get(shared))) {
            shared++;
        }
        if (shared > 0) {
            return pciPath.size() + other.pciPath.size() - 2 * shared;
        }
        return numaNode >= 0 && other.numaNode >= 0 && numaNode != other.numaNode ? ACROSS_SOCKETS : ACROSS_ROOTS;
    }

    @Override
    public String toString() {
        return (pciPath.isEmpty() ? "no PCI address" : "PCI " + pciPath.getLast())
                + (numaNode < 0 ? "" : ", NUMA node " + numaNode);
    }
}
