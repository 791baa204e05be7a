package io.viceroy.internal.device;

import static io.viceroy.internal.runtime.failure.Failures.misuse;

import io.viceroy.internal.linux.NativeAccess;
import io.viceroy.internal.memory.LocalTensor;
import io.viceroy.internal.memory.Memory;
import io.viceroy.internal.memory.accelerator.DeviceMemory;
import io.viceroy.internal.memory.accelerator.DevicePolicy;
import io.viceroy.internal.memory.accelerator.PeerToPeer;
import io.viceroy.internal.memory.allocator.Block;
import io.viceroy.internal.protocol.RemoteKey;
import io.viceroy.tensor.Device;
import io.viceroy.wire.Layout;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.Objects;
import java.util.ServiceLoader;
import java.util.stream.Stream;

/** Makes one node's tensors on accelerators. No vendor's library is loaded until one is asked for. Thread-safe. */
public final class Devices {
    /** A class of its own, so that a node without accelerators never looks for them. */
    private static final class Known {
        static final List<MemoryProvider> ALL = Stream.concat(
                        Stream.of(new SystemMemory()),
                        ServiceLoader.load(MemoryProvider.class, MemoryProvider.class.getClassLoader()).stream()
                                .map(ServiceLoader.Provider::get))
                .sorted(Comparator.comparing(MemoryProvider::kind))
                .toList();
    }

    private final Memory memory;
    private final DevicePolicy policy;

    public Devices(Memory memory, DevicePolicy policy) {
        this.memory = memory;
        this.policy = policy;
    }

    /** Returns every kind, the system's first. */
    public static List<MemoryProvider> providers() {
        return Known.ALL;
    }

    public LocalTensor allocate(Device device, Layout layout) {
        if (Objects.requireNonNull(device, "device").equals(Device.HOST)) {
            return memory.allocate(layout);
        }
        MemoryProvider provider = usable(device.kind(), policy.peerToPeer());
        return memory.allocate(() -> provider.allocate(device.index(), layout.byteSize(), policy), layout);
    }

    /** Wraps a pointer on the device that the caller declares. */
    public LocalTensor wrap(Device device, long address, Layout layout) {
        Objects.requireNonNull(device, "device");
        NativeAccess.require("wrapping a pointer");
        MemoryProvider provider = usable(device.kind(), policy.peerToPeer());
        return memory.wrap(
                isNothing(address, layout)
                        ? provider.empty(device.index(), policy)
                        : provider.declare(device.index(), address, layout.byteSize(), policy),
                layout);
    }

    /** PyTorch gives an empty tensor a null pointer. */
    private static boolean isNothing(long address, Layout layout) {
        return address == 0 && layout.byteSize() == 0;
    }

    /** Wraps a pointer on whichever device it is found to be. */
    public LocalTensor wrap(long address, Layout layout) {
        if (isNothing(address, layout)) {
            return wrap(Device.HOST, address, layout);
        }
        NativeAccess.require("wrapping a pointer");
        List<MemoryProvider> order = new ArrayList<>(providers());
        // The system is asked last, as the processor can read managed memory too.
        Collections.rotate(order, -1);
        for (MemoryProvider provider : order) {
            Support support = provider.support();
            Block found = support.initialised() ? provider.detect(address, layout.byteSize(), policy) : null;
            if (found != null) {
                support.validate(provider.kind(), policy.peerToPeer());
                return memory.wrap(found, layout);
            }
        }
        throw misuse(
                "no library knows the pointer 0x%x, and the host cannot read it: declare the device of neuron or synapse-ai memory"
                        .formatted(address));
    }

    /** Opens what a process of this host has shared. Freeing the result closes it. */
    public static DeviceMemory open(RemoteKey.Ipc key, long bytes, boolean sameProcess) {
        return usable(key.kind(), PeerToPeer.ENABLED).open(key, bytes, sameProcess);
    }

    private static MemoryProvider usable(String kind, PeerToPeer setting) {
        MemoryProvider provider = providers().stream()
                .filter(each -> each.kind().label().equals(kind))
                .findFirst()
                .orElseThrow(() -> new ViceroyException(Kind.REFUSED, "this release knows no " + kind + " memory"));
        provider.support().validate(provider.kind(), setting);
        return provider;
    }
}
