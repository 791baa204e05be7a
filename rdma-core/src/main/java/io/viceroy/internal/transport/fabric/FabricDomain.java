package io.viceroy.internal.transport.fabric;

import io.viceroy.internal.linux.ChildResources;
import io.viceroy.internal.linux.Teardown;
import io.viceroy.internal.memory.accelerator.DeviceMemory;
import io.viceroy.internal.memory.accelerator.MemoryKind;
import io.viceroy.internal.memory.region.Region;
import io.viceroy.internal.net.Hosts;
import io.viceroy.internal.protocol.ConnectionInfo;
import io.viceroy.internal.runtime.Environment;
import io.viceroy.internal.runtime.Settings;
import io.viceroy.internal.runtime.failure.Failures;
import io.viceroy.internal.text.Printable;
import io.viceroy.internal.topology.Adapter;
import io.viceroy.internal.topology.Sysfs;
import io.viceroy.internal.transport.Channel;
import io.viceroy.internal.transport.Domain;
import io.viceroy.internal.transport.Exposure;
import io.viceroy.internal.transport.Poller;
import io.viceroy.internal.transport.Registration;
import io.viceroy.internal.transport.Responder;
import io.viceroy.internal.transport.efa.EfaDevice;
import io.viceroy.internal.transport.serving.NativeServer;
import io.viceroy.internal.transport.serving.ServingThreads;
import io.viceroy.wire.Access;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.net.Inet4Address;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** One provider on one device, or on one family of IP addresses if it uses sockets. */
final class FabricDomain implements Domain {
    private final Device device;
    private final @Nullable InetAddress listening;
    private final Settings settings;
    private final Teardown teardown;
    private final String description;
    private final boolean isCooperative;
    private final Optional<InetAddress> ownAddress;
    private final @Nullable Adapter adapter;
    private final boolean reachesAccelerators;
    private final Probe.Sink sink;
    /** A byte that any client may read, to see that the path works. */
    private final FabricExposure beacon;

    /** The beacon and the sink. They close after the channels and responders, which use them. */
    private final ChildResources services = new ChildResources();

    private final ChildResources children = new ChildResources();
    private final ServingThreads<NativeServer> servers;
    private volatile boolean takesCuda;

    FabricDomain(Device device, @Nullable InetAddress listening, Environment environment, Teardown teardown) {
        this.device = device;
        this.listening = listening;
        this.reachesAccelerators = device.offer().reachesAccelerators();
        this.settings = environment.settings();
        this.teardown = teardown;
        isCooperative = !device.provider().checksKeys() || !device.provider().keepsRights();
        ownAddress = SocketAddresses.read(device.offer().source());
        adapter = device.provider().usesSockets() ? null : Sysfs.ofHost().adapter(device.name(), 1);
        description = "fabric with libfabric %s's %s, %s".formatted(Fi.version(), device.provider(), whereabouts());
        teardown.add(services::close);
        MemorySegment bytes = Arena.ofAuto().allocate(2);
        beacon = services.make(
                "a fabric beacon", child -> new FabricExposure(device, bytes.asSlice(0, 1), null, Access.READ, child));
        sink = services.make("a fabric sink", child -> sink(bytes.asSlice(1), child));
        // A provider may lock its whole domain while it works, so more threads could only wait for each other. It also
        // reports no progress to linger after.
        servers = new ServingThreads<>(environment, FabricTransport.NAME, 1, () -> new NativeServer(Duration.ZERO));
        teardown.add(servers::close);
        teardown.add(children::close);
    }

    private String whereabouts() {
        if (device.provider().usesSockets()) {
            return ownAddress.orElseThrow() instanceof Inet4Address ? "over IPv4" : "over IPv6";
        }
        return "on " + device.name()
                + EfaDevice.named(device.name())
                        .filter(efa -> !efa.writes() || !efa.reads())
                        .map(efa -> efa.reads() ? ", with writes in software" : ", with reads and writes in software")
                        .orElse("");
    }

    private Probe.Sink sink(MemorySegment memory, Teardown child) {
        return new Probe.Sink(
                memory,
                device.takesDescriptors()
                        ? MemoryRegion.local(device, memory, null, child).descriptor()
                        : 0);
    }

    @Override
    public String transport() {
        return FabricTransport.NAME;
    }

    @Override
    public String description() {
        return description;
    }

    @Override
    public @Nullable Adapter adapter() {
        return adapter;
    }

    @Override
    public boolean isCooperative() {
        return isCooperative;
    }

    /**
     * A provider in software looks at a key only when a request begins. One in hardware may give a later region the
     * same key, and libfabric cannot give that region another address.
     */
    @Override
    public boolean fencesToRevoke() {
        return true;
    }

    @Override
    public Channel open(InetSocketAddress owner) {
        InetAddress local = localAddress(owner.getAddress());
        return children.make("a fabric channel", child -> new FabricChannel(device, local, sink, settings, child));
    }

    /**
     * Returns where an endpoint for that peer listens, if the provider uses sockets: never wider than the node does.
     */
    private @Nullable InetAddress localAddress(@Nullable InetAddress peer) {
        if (!device.provider().usesSockets()) {
            return null;
        }
        if (peer == null || peer.getClass() != ownAddress.orElseThrow().getClass()) {
            throw new ViceroyException(Kind.REFUSED, "the peer's address is of another family");
        }
        if (listening != null && listening.isLoopbackAddress() && !peer.isLoopbackAddress()) {
            throw new ViceroyException(
                    Kind.REFUSED, "both ends of a fabric channel listen, and this node does so on loopback alone");
        }
        try {
            return listening != null ? listening : Hosts.sourceFor(peer);
        } catch (IOException e) {
            throw new ViceroyException(
                    Kind.REFUSED, "no route to " + peer.getHostAddress() + ": " + Failures.words(e), e);
        }
    }

    @Override
    public Reach reachOfMemory(Region region) {
        if (region.device() != null) {
            // A local region cannot be bound to every endpoint.
            return reachesAccelerators && !(device.demands(Abi.FI_MR_ENDPOINT) && device.demands(Abi.FI_MR_HMEM))
                    ? Reach.REGISTERED
                    : Reach.STAGED;
        }
        if (region.kind() == MemoryKind.HEAP) {
            return Reach.STAGED;
        }
        return device.takesDescriptors() ? Reach.REGISTERED : Reach.DIRECT;
    }

    @Override
    public Registration register(Region region) {
        checkReachable(region.device());
        boolean needed = device.takesDescriptors() || (region.device() != null && !device.demands(Abi.FI_MR_ENDPOINT));
        if (!needed || region.segment().byteSize() == 0) {
            return Registration.NONE;
        }
        return children.make(
                "a fabric registration", child -> MemoryRegion.local(device, region.segment(), region.device(), child));
    }

    /** Without FI_HMEM, a provider would treat the pointer as host memory. */
    private void checkReachable(@Nullable DeviceMemory accelerator) {
        if (accelerator != null) {
            if (!reachesAccelerators) {
                throw new ViceroyException(
                        Kind.REFUSED,
                        "%s does not offer FI_HMEM, so it cannot reach %s%s"
                                .formatted(
                                        device.provider(),
                                        accelerator,
                                        isCudaOnEfa(accelerator) ? ": " + Fi.CUDA_FIX : ""));
            }
            accelerator.checkRegistrable();
            if (isCudaOnEfa(accelerator) && !takesCuda) {
                checkTakesCuda(accelerator);
            }
        }
    }

    private boolean isCudaOnEfa(DeviceMemory accelerator) {
        return accelerator.kind() == MemoryKind.CUDA && device.provider().is(Provider.EFA);
    }

    /** Only an endpoint can tell. The provider would accept the registration anyway, and fail or copy later. */
    private void checkTakesCuda(DeviceMemory accelerator) {
        Optional<String> why = children.make("a fabric trial", child -> {
            Optional<String> answer = new Endpoint(device, null, child).whyNoCuda();
            child.close();
            return answer;
        });
        if (why.isPresent()) {
            throw new ViceroyException(
                    Kind.REFUSED, "%s cannot reach %s, as %s".formatted(device.name(), accelerator, why.get()));
        }
        takesCuda = true;
    }

    @Override
    public Poller newPoller() {
        return children.make("a fabric poller", FabricPoller::new);
    }

    /** Prefers the nearest IP address, and then the device of the same name, so that like hosts pair their NICs. */
    @Override
    public int affinity(ConnectionInfo client) {
        if (!(client instanceof ConnectionInfo.Fabric peer)
                || !peer.provider().equals(device.provider().name())) {
            return 0;
        }
        int nearness = ownAddress
                .flatMap(own -> addressOf(peer).map(other -> nearness(own.getAddress(), other.getAddress())))
                .orElse(0);
        return 1 + 2 * nearness + (peer.device().equals(device.name()) ? 1 : 0);
    }

    private static int nearness(byte[] own, byte[] other) {
        if (own.length != other.length) {
            return 0;
        }
        int mismatch = Arrays.mismatch(own, other);
        return 1 + (mismatch < 0 ? own.length : mismatch);
    }

    private static Optional<InetAddress> addressOf(ConnectionInfo.Fabric peer) {
        return SocketAddresses.read(MemorySegment.ofArray(HexFormat.of().parseHex(peer.address())));
    }

    @Override
    public Responder accept(ConnectionInfo client, Access access) {
        if (!(client instanceof ConnectionInfo.Fabric peer)) {
            throw new ViceroyException(Kind.REFUSED, "fabric cannot accept a channel of " + client.transport());
        }
        if (!peer.provider().equals(device.provider().name())) {
            throw new ViceroyException(
                    Kind.REFUSED,
                    "the owner's provider is %s, not %s: name the same on both nodes, as in 'fabric:%s'"
                            .formatted(device.provider(), Printable.of(peer.provider()), device.provider()));
        }
        if (access == Access.READ && isCooperative()) {
            throw new ViceroyException(
                    Kind.REFUSED,
                    device.provider().keepsRights()
                            ? device.provider() + " is not known to keep a reader from writing"
                            : "the owner's libfabric lets any key write on EFA: install 2.5 or later for read-only tokens");
        }
        InetAddress local = localAddress(addressOf(peer).orElse(null));
        return children.make("a fabric responder", child -> {
            Endpoint endpoint = new Endpoint(device, local, child);
            // EFA answers only those whose address it has.
            long _ = endpoint.meet(peer.address());
            boolean inSoftware = EfaDevice.named(device.name())
                    .filter(efa -> efa.needsSoftwareFor(access))
                    .isPresent();
            NativeServer.serve(servers, new ServedQueue(endpoint.queue(), inSoftware), child);
            return new FabricResponder(device, endpoint, access, beacon, child);
        });
    }

    @Override
    public boolean exportsFiles() {
        return device.provider().pinsExports();
    }

    @Override
    public Exposure expose(Region region, long offset, long length, Access access) {
        checkReachable(region.device());
        MemorySegment memory = region.segment().asSlice(offset, length);
        if (region.kind() == MemoryKind.HEAP) {
            throw new ViceroyException(
                    Kind.REFUSED, "libfabric cannot reach a Java array: allocate the tensor instead");
        }
        if (region.isFile() && !exportsFiles()) {
            throw new ViceroyException(
                    Kind.REFUSED,
                    "%s does not export mapped files, since it could crash or send wrong bytes if one were cut short"
                            .formatted(device.provider()));
        }
        return children.make(
                "a fabric exposure", child -> new FabricExposure(device, memory, region.device(), access, child));
    }

    @Override
    public void close() {
        teardown.close();
    }
}
