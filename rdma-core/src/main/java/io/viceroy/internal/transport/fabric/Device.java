package io.viceroy.internal.transport.fabric;

import static java.lang.foreign.ValueLayout.JAVA_LONG;

import io.viceroy.internal.linux.PosixHandlers;
import io.viceroy.internal.linux.Struct;
import io.viceroy.internal.linux.Teardown;
import io.viceroy.internal.transport.efa.EfaDevice;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;

/**
 * An open {@code fid_domain}, with the terms on which it was offered.
 *
 * @param offer lives as long as the domain. Everything else here may be used later too.
 * @param mrMode the FI_MR_* rules that the provider requires its user to follow
 * @param takesDescriptors whether local memory is registered, and named in each operation
 * @param depth the most operations that an endpoint has under way
 * @param spans the most separate ranges in an operation
 * @param operationBytes the most bytes in an operation
 */
record Device(
        ProviderInfo offer,
        long fabric,
        long domain,
        Provider provider,
        String name,
        int mrMode,
        boolean takesDescriptors,
        int keyBytes,
        int depth,
        int spans,
        long operationBytes) {
    private static final int MAX_DEPTH = 256;
    private static final int MAX_SPANS = 8;
    private static final Struct.Field ENABLE_HYBRID_MR_DESC =
            new Struct("fi_cxi_dom_ops", 24).field("enable_hybrid_mr_desc", 16, 8);

    static Device open(ProviderInfo offered, Teardown teardown) {
        ProviderInfo offer = offered.copy(teardown);
        long fabric = Fi.openFabric(offer.fabricAttr().address(), teardown);
        long domain = PosixHandlers.preserving(
                () -> Fi.open(teardown, made -> InlineFunction.DOMAIN.on(fabric, offer.info(), made)));
        long deviceLimit = EfaDevice.named(offer.device())
                .map(EfaDevice::maxTransferBytes)
                .filter(bytes -> bytes > 0)
                .orElse(Long.MAX_VALUE);
        return new Device(
                offer,
                fabric,
                domain,
                offer.provider(),
                offer.device(),
                offer.mrMode(),
                (offer.mrMode() & Abi.FI_MR_LOCAL) != 0
                        || (offer.provider().is(Provider.CXI) && allowDescriptors(domain)),
                offer.keyBytes(),
                // One place is kept for a probe.
                Math.clamp(offer.queueDepth() - 1, 1, MAX_DEPTH),
                offer.provider().takesSeveralRanges() ? Math.clamp(offer.spansPerOperation(), 1, MAX_SPANS) : 1,
                Math.min(offer.operationBytes(), deviceLimit));
    }

    /** Otherwise cxi ignores descriptors, and pins the local memory anew for each operation. */
    private static boolean allowDescriptors(long domain) {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment table = arena.allocate(JAVA_LONG);
            if (InlineFunction.OPEN_OPS.attempt(
                            domain, arena.allocateFrom("dom_ops_v3").address(), 0, table.address())
                    != 0) {
                return false;
            }
            long enable =
                    ENABLE_HYBRID_MR_DESC.get(ENABLE_HYBRID_MR_DESC.struct().at(table.get(JAVA_LONG, 0)));
            return Fi.invoke(MemorySegment.ofAddress(enable), domain, 1, 0, 0, 0, 0) == 0;
        }
    }

    boolean demands(int duty) {
        return (mrMode & duty) != 0;
    }
}
