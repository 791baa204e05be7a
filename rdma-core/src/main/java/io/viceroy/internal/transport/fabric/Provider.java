package io.viceroy.internal.transport.fabric;

import java.util.List;
import java.util.Locale;
import java.util.Set;

/**
 * The facts about a libfabric provider that Viceroy needs and libfabric does not report.
 *
 * @param name as users write it, which may name a layer too: {@code tcp;ofi_rxm}
 */
record Provider(String name) {
    static final Provider EFA = new Provider("efa");
    static final Provider CXI = new Provider("cxi");

    /** The providers that are known to check keys, the best first. */
    static final List<Provider> PREFERRED = List.of(EFA, CXI, new Provider("verbs"), new Provider("tcp"));

    /** These providers reach a peer's memory with no key, and closing the peer's endpoint does not stop them. */
    private static final Set<String> UNGUARDED = Set.of("shm", "sm2", "lnx", "ucx");

    private static final Set<String> OVER_SOCKETS = Set.of("tcp", "net", "sockets", "udp");

    private static final Set<String> PIN_EXPORTS = Set.of("cxi", "verbs");

    private static final int IBV_WC_REM_INV_REQ_ERR = 9;
    private static final int IBV_WC_REM_ACCESS_ERR = 10;
    private static final int EFA_REMOTE_ERROR_BAD_ADDRESS = 7;
    private static final int EFA_LOCAL_ERROR_UNREACH_REMOTE = 15;

    boolean is(Provider other) {
        return core().equals(other.core());
    }

    boolean isUnguarded() {
        return UNGUARDED.contains(core());
    }

    /** {@code net} is what libfabric 1.17 calls the later versions' {@code tcp}. */
    boolean checksKeys() {
        return PREFERRED.stream().anyMatch(this::is) || core().equals("net");
    }

    /**
     * Before libfabric 2.5, the EFA provider gives every key all the rights that its device has, whatever was asked
     * for.
     */
    boolean keepsRights() {
        return !is(EFA) || Fi.isAtLeast(2, 5);
    }

    /**
     * The EFA provider aborts the process when an error belongs to no operation, such as a bad key, and the endpoint
     * has no event queue.
     */
    boolean needsEventQueue() {
        return is(EFA);
    }

    /**
     * The EFA provider has a descriptor since libfabric 2.5, but only its blocking read clears that and arms it again.
     */
    boolean mayBeSleptOn() {
        return !is(EFA);
    }

    /**
     * The EFA provider posts each range by itself. If it runs out of room halfway it asks for another try, and the
     * ranges that it has posted go on with no completion to tell of their end.
     */
    boolean takesSeveralRanges() {
        return !is(EFA);
    }

    /**
     * Returns whether only a NIC touches exported memory, through pinned pages that outlast a truncation of their file.
     */
    boolean pinsExports() {
        return PIN_EXPORTS.contains(core());
    }

    /**
     * Returns whether a write's completion means that its bytes are in the owner's memory. The others promise that too,
     * but pass on their NIC's acknowledgement, which may leave before the bytes have crossed the owner's PCIe.
     */
    boolean placesWrites() {
        return usesSockets() || is(CXI);
    }

    /** Returns an ending for the message about an owner that has never answered. */
    String hintForSilence() {
        return is(EFA)
                ? "; EFA needs both hosts in one availability zone, and in a security group that allows all traffic to and from itself"
                : "";
    }

    /** Returns an ending for the message about an error, given its {@code prov_errno}. */
    String hintFor(int providerError) {
        return providerError == EFA_LOCAL_ERROR_UNREACH_REMOTE ? hintForSilence() : "";
    }

    /** Such a provider has no device: each of its endpoints listens on an IP address of this side's choice. */
    boolean usesSockets() {
        return OVER_SOCKETS.contains(core());
    }

    /** Returns whether a failed completion's {@code prov_errno} means that the owner's NIC refused the key. */
    boolean meansRefusal(int providerError) {
        return switch (core()) {
            case "verbs" -> providerError == IBV_WC_REM_ACCESS_ERR || providerError == IBV_WC_REM_INV_REQ_ERR;
            case "efa" -> providerError == EFA_REMOTE_ERROR_BAD_ADDRESS;
            default -> false;
        };
    }

    private String core() {
        return name.split(";", 2)[0].toLowerCase(Locale.ROOT);
    }

    @Override
    public String toString() {
        return name;
    }
}
