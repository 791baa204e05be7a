package io.viceroy.internal.transport.fabric;

import static io.viceroy.internal.transport.fabric.Abi.FI_AV_TABLE;
import static io.viceroy.internal.transport.fabric.Abi.FI_CONTEXT;
import static io.viceroy.internal.transport.fabric.Abi.FI_CONTEXT2;
import static io.viceroy.internal.transport.fabric.Abi.FI_DELIVERY_COMPLETE;
import static io.viceroy.internal.transport.fabric.Abi.FI_EP_RDM;
import static io.viceroy.internal.transport.fabric.Abi.FI_MR_ALLOCATED;
import static io.viceroy.internal.transport.fabric.Abi.FI_MR_ENDPOINT;
import static io.viceroy.internal.transport.fabric.Abi.FI_MR_LOCAL;
import static io.viceroy.internal.transport.fabric.Abi.FI_MR_PROV_KEY;
import static io.viceroy.internal.transport.fabric.Abi.FI_MR_VIRT_ADDR;
import static io.viceroy.internal.transport.fabric.Abi.FI_PROGRESS_MANUAL;
import static io.viceroy.internal.transport.fabric.Abi.FI_READ;
import static io.viceroy.internal.transport.fabric.Abi.FI_REMOTE_READ;
import static io.viceroy.internal.transport.fabric.Abi.FI_REMOTE_WRITE;
import static io.viceroy.internal.transport.fabric.Abi.FI_RMA;
import static io.viceroy.internal.transport.fabric.Abi.FI_RM_ENABLED;
import static io.viceroy.internal.transport.fabric.Abi.FI_THREAD_SAFE;
import static io.viceroy.internal.transport.fabric.Abi.FI_WRITE;

import io.viceroy.internal.linux.NativeFunction;
import io.viceroy.internal.linux.Teardown;
import io.viceroy.internal.transport.fabric.Abi.DomainAttr;
import io.viceroy.internal.transport.fabric.Abi.EpAttr;
import io.viceroy.internal.transport.fabric.Abi.FabricAttr;
import io.viceroy.internal.transport.fabric.Abi.Info;
import io.viceroy.internal.transport.fabric.Abi.RxAttr;
import io.viceroy.internal.transport.fabric.Abi.TxAttr;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;

/**
 * One configuration that a provider offers: a view of an {@code fi_info}, which is valid until that is freed.
 *
 * @param info the struct's address
 */
record ProviderInfo(long info) {
    private static final int MR_MODES =
            FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY | FI_MR_ENDPOINT;

    /** EFA pins a packet of 9 KB for each place in its queues, and by default has up to 12,288 for each endpoint. */
    private static final int EFA_QUEUE_SIZE = 512;

    /** Returns a provider's offers of one-sided transfers, the best first. They end with the teardown. */
    static List<ProviderInfo> of(Provider provider, Teardown teardown) {
        List<ProviderInfo> offers = new ArrayList<>();
        if (!provider.usesSockets()) {
            offers.addAll(of(provider, true, teardown));
        }
        // Some NICs of a host may reach accelerators, and others not.
        offers.addAll(of(provider, false, teardown));
        return offers;
    }

    private static List<ProviderInfo> of(Provider provider, boolean withDevices, Teardown teardown) {
        ProviderInfo hints = new ProviderInfo(teardown.own(Fi.dupInfo(0), Fi::freeInfo));
        // No atomics, which EFA lacks, no messages, and no order.
        Info.CAPS.set(
                hints.struct(),
                FI_RMA | FI_READ | FI_WRITE | FI_REMOTE_READ | FI_REMOTE_WRITE | (withDevices ? Abi.FI_HMEM : 0));
        Info.MODE.set(hints.struct(), FI_CONTEXT | FI_CONTEXT2);
        EpAttr.TYPE.set(hints.epAttr(), FI_EP_RDM);
        TxAttr.OP_FLAGS.set(hints.txAttr(), FI_DELIVERY_COMPLETE);
        if (provider.is(Provider.EFA)) {
            TxAttr.SIZE.set(hints.txAttr(), EFA_QUEUE_SIZE);
            RxAttr.SIZE.set(RxAttr.STRUCT.at(Info.RX_ATTR.get(hints.struct())), EFA_QUEUE_SIZE);
        }
        DomainAttr.THREADING.set(hints.domainAttr(), FI_THREAD_SAFE);
        DomainAttr.DATA_PROGRESS.set(hints.domainAttr(), FI_PROGRESS_MANUAL);
        DomainAttr.RESOURCE_MGMT.set(hints.domainAttr(), FI_RM_ENABLED);
        DomainAttr.AV_TYPE.set(hints.domainAttr(), FI_AV_TABLE);
        // Anyone can connect to a socket, so its keys must be random. A provider's own would be 1, 2, 3.
        DomainAttr.MR_MODE.set(
                hints.domainAttr(), provider.usesSockets() ? 0 : MR_MODES | (withDevices ? Abi.FI_MR_HMEM : 0));
        try (Arena arena = Arena.ofConfined()) {
            long name = arena.allocateFrom(provider.name()).address();
            FabricAttr.PROV_NAME.set(hints.fabricAttr(), name);
            // The other fabric, efa-direct, is not on every version or device, and the two cannot talk.
            FabricAttr.NAME.set(hints.fabricAttr(), provider.equals(Provider.EFA) ? name : 0);
            List<ProviderInfo> offers = new ArrayList<>();
            long next = teardown.own(Fi.getInfo(hints.info), Fi::freeInfo);
            for (; next != 0; next = Info.NEXT.get(Info.STRUCT.at(next))) {
                offers.add(new ProviderInfo(next));
            }
            return offers;
        } finally {
            // The library must not free these strings, which belong to the arena.
            FabricAttr.PROV_NAME.set(hints.fabricAttr(), 0);
            FabricAttr.NAME.set(hints.fabricAttr(), 0);
        }
    }

    ProviderInfo copy(Teardown teardown) {
        return new ProviderInfo(teardown.own(Fi.dupInfo(info), Fi::freeInfo));
    }

    Provider provider() {
        return new Provider(NativeFunction.text(FabricAttr.PROV_NAME.get(fabricAttr())));
    }

    /** Returns the kernel's name for the device, such as {@code mlx5_0} or {@code lo}. */
    String device() {
        return NativeFunction.text(DomainAttr.NAME.get(domainAttr())).replaceFirst("-rdm$", "");
    }

    int addressFormat() {
        return (int) Info.ADDR_FORMAT.get(struct());
    }

    /** Returns the bytes of the address that an endpoint will take. They can be changed. */
    MemorySegment source() {
        return MemorySegment.ofAddress(Info.SRC_ADDR.get(struct())).reinterpret(Info.SRC_ADDRLEN.get(struct()));
    }

    boolean reachesAccelerators() {
        return (Info.CAPS.get(struct()) & Abi.FI_HMEM) != 0;
    }

    int mrMode() {
        return (int) DomainAttr.MR_MODE.get(domainAttr());
    }

    int keyBytes() {
        return (int) DomainAttr.MR_KEY_SIZE.get(domainAttr());
    }

    long queueDepth() {
        return unsigned(TxAttr.SIZE.get(txAttr()));
    }

    long spansPerOperation() {
        return Math.min(unsigned(TxAttr.IOV_LIMIT.get(txAttr())), unsigned(TxAttr.RMA_IOV_LIMIT.get(txAttr())));
    }

    long operationBytes() {
        return unsigned(EpAttr.MAX_MSG_SIZE.get(epAttr()));
    }

    MemorySegment fabricAttr() {
        return FabricAttr.STRUCT.at(Info.FABRIC_ATTR.get(struct()));
    }

    private MemorySegment struct() {
        return Info.STRUCT.at(info);
    }

    private MemorySegment txAttr() {
        return TxAttr.STRUCT.at(Info.TX_ATTR.get(struct()));
    }

    private MemorySegment epAttr() {
        return EpAttr.STRUCT.at(Info.EP_ATTR.get(struct()));
    }

    private MemorySegment domainAttr() {
        return DomainAttr.STRUCT.at(Info.DOMAIN_ATTR.get(struct()));
    }

    private static long unsigned(long size) {
        return size < 0 ? Long.MAX_VALUE : size;
    }
}
