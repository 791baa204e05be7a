package io.viceroy.internal.transport.fabric;

import static io.viceroy.internal.transport.fabric.Abi.FI_AV_TABLE;
import static io.viceroy.internal.transport.fabric.Abi.FI_COMPLETION;
import static io.viceroy.internal.transport.fabric.Abi.FI_DELIVERY_COMPLETE;
import static io.viceroy.internal.transport.fabric.Abi.FI_EAGAIN;
import static io.viceroy.internal.transport.fabric.Abi.FI_ENABLE;
import static io.viceroy.internal.transport.fabric.Abi.FI_SOCKADDR_IN;
import static io.viceroy.internal.transport.fabric.Abi.FI_SOCKADDR_IN6;
import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import io.viceroy.internal.linux.PosixHandlers;
import io.viceroy.internal.linux.Teardown;
import io.viceroy.internal.protocol.ConnectionInfo;
import io.viceroy.internal.runtime.failure.Failures;
import io.viceroy.internal.transport.Direction;
import io.viceroy.internal.transport.fabric.Abi.AvAttr;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.net.InetAddress;
import java.util.HexFormat;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * An {@code fid_ep} with an address vector that holds one peer. Closing an endpoint is libfabric's only way to stop
 * what is under way, so each end of each channel has its own. Thread-safe, and harmless once closed.
 *
 * <p>It shares its completion queue with no other: after an endpoint of {@code ofi_rxm} has closed, waiting on its
 * queue touches freed memory.
 */
final class Endpoint {
    private static final int MAX_ADDRESS_BYTES = ConnectionInfo.Fabric.MAX_ADDRESS_BYTES;

    /** New in libfabric 1.18. */
    private static final int FI_OPT_CUDA_API_PERMITTED = 10;

    private final CompletionQueue queue;
    private final long av;
    private final long ep;
    private final byte[] address;
    private final boolean isSocketAddress;
    private final MemorySegment readmsg;
    private final MemorySegment writemsg;
    private int cudaOptionError;
    private boolean closed;

    /** @param local where it listens, if the provider uses sockets */
    Endpoint(Device device, @Nullable InetAddress local, Teardown teardown) {
        queue = new CompletionQueue(device, teardown);
        ProviderInfo offer = device.offer().copy(teardown);
        if (local != null) {
            SocketAddresses.write(offer.source(), local);
        }
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment attr = AvAttr.STRUCT.allocate(arena);
            AvAttr.TYPE.set(attr, FI_AV_TABLE);
            AvAttr.COUNT.set(attr, 1);
            av = Fi.open(teardown, made -> InlineFunction.AV_OPEN.on(device.domain(), attr.address(), made));
            ep = PosixHandlers.preserving(() -> {
                long endpoint =
                        Fi.open(teardown, made -> InlineFunction.ENDPOINT.on(device.domain(), offer.info(), made));
                InlineFunction.BIND.on(endpoint, av);
                queue.bindTo(endpoint);
                if (offer.reachesAccelerators() && device.provider().is(Provider.EFA)) {
                    forbidCudaCalls(endpoint, arena);
                }
                enable(endpoint, device.provider());
                return endpoint;
            });
            teardown.add(this::markClosed);
            teardown.add(queue::shut);
            MemorySegment name = arena.allocate(MAX_ADDRESS_BYTES, Long.BYTES);
            MemorySegment length = arena.allocateFrom(JAVA_LONG, MAX_ADDRESS_BYTES);
            InlineFunction.GETNAME.on(ep, name.address(), length.address());
            address = name.asSlice(0, length.get(JAVA_LONG, 0)).toArray(JAVA_BYTE);
        }
        isSocketAddress = offer.addressFormat() == FI_SOCKADDR_IN || offer.addressFormat() == FI_SOCKADDR_IN6;
        readmsg = InlineFunction.READMSG.functionOf(ep);
        writemsg = InlineFunction.WRITEMSG.functionOf(ep);
    }

    /**
     * EFA would set an attribute that memory from {@code cuMemCreate} refuses, and then fail each transfer. Its copies
     * could also spoil the capture of a graph. With this option cxi would refuse all that GDRCopy cannot map.
     */
    private void forbidCudaCalls(long endpoint, Arena arena) {
        MemorySegment no = arena.allocate(JAVA_BYTE);
        cudaOptionError = -InlineFunction.SETOPT.attempt(
                endpoint, Abi.FI_OPT_ENDPOINT, FI_OPT_CUDA_API_PERMITTED, no.address(), no.byteSize());
    }

    private static void enable(long endpoint, Provider provider) {
        try {
            InlineFunction.CONTROL.on(endpoint, FI_ENABLE);
        } catch (ViceroyException e) {
            throw provider.is(Provider.EFA)
                    ? new ViceroyException(
                            e.kind(),
                            e.reason()
                                    + "; an EFA device has 256 queue pairs for all processes, and each end of a channel takes one: give each process its own devices in viceroy.devices",
                            e)
                    : e;
        }
    }

    /** Says why an EFA endpoint cannot be given CUDA memory, if it cannot. */
    Optional<String> whyNoCuda() {
        return switch (cudaOptionError) {
            case Abi.FI_EINVAL -> Optional.of("libfabric has not started CUDA: " + Fi.CUDA_FIX);
            case Abi.FI_EOPNOTSUPP -> Optional.of("the device has no GPUDirect RDMA");
            default -> Optional.empty();
        };
    }

    CompletionQueue queue() {
        return queue;
    }

    long fid() {
        return ep;
    }

    /** Returns what a peer needs to reach it, in hexadecimal. */
    String address() {
        return HexFormat.of().formatHex(address);
    }

    /** Learns the peer's address, and returns the number by which operations name it. */
    synchronized long meet(String peerAddress) {
        if (closed) {
            throw Failures.nodeClosed();
        }
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment peer = arena.allocateFrom(JAVA_BYTE, HexFormat.of().parseHex(peerAddress));
            MemorySegment number = arena.allocate(JAVA_LONG);
            // The library is not told the length: it reads as many bytes as it expects.
            if (peer.byteSize() != address.length
                    || (isSocketAddress && SocketAddresses.read(peer).isEmpty())
                    || InlineFunction.AV_INSERT.on(av, peer.address(), 1, number.address()) != 1) {
                throw new ViceroyException(Kind.REFUSED, "the provider cannot use the peer's address " + peerAddress);
            }
            return number.get(JAVA_LONG, 0);
        }
    }

    /** Starts an operation, or returns false if the provider has no room or no connection yet. */
    synchronized boolean post(Direction direction, MemorySegment message) throws IOException {
        if (closed) {
            throw new IOException("the channel was closed");
        }
        boolean reads = direction == Direction.READ;
        int result = reads
                ? Fi.invoke(readmsg, ep, message.address(), FI_COMPLETION, 0, 0, 0)
                : Fi.invoke(writemsg, ep, message.address(), FI_COMPLETION | FI_DELIVERY_COMPLETE, 0, 0, 0);
        if (result < 0 && result != -FI_EAGAIN) {
            throw new IOException(
                    (reads ? InlineFunction.READMSG : InlineFunction.WRITEMSG) + ": " + Fi.strerror(-result));
        }
        return result == 0;
    }

    private synchronized void markClosed() {
        closed = true;
    }
}
