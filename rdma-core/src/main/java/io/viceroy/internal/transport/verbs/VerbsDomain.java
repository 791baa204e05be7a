package io.viceroy.internal.transport.verbs;

import io.viceroy.internal.linux.ChildResources;
import io.viceroy.internal.linux.Teardown;
import io.viceroy.internal.memory.accelerator.DeviceMemory;
import io.viceroy.internal.memory.accelerator.MemoryKind;
import io.viceroy.internal.memory.region.Region;
import io.viceroy.internal.protocol.ConnectionInfo;
import io.viceroy.internal.protocol.ConnectionInfo.Verbs.Path;
import io.viceroy.internal.runtime.Environment;
import io.viceroy.internal.runtime.Settings;
import io.viceroy.internal.topology.Adapter;
import io.viceroy.internal.topology.Rails;
import io.viceroy.internal.topology.Sysfs;
import io.viceroy.internal.transport.Channel;
import io.viceroy.internal.transport.Domain;
import io.viceroy.internal.transport.Exposure;
import io.viceroy.internal.transport.Poller;
import io.viceroy.internal.transport.Registration;
import io.viceroy.internal.transport.Responder;
import io.viceroy.wire.Access;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.lang.foreign.MemorySegment;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.List;
import java.util.Objects;
import java.util.function.Function;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** One port of one NIC. */
final class VerbsDomain implements Domain {
    private static final Logger log = LoggerFactory.getLogger(VerbsDomain.class);
    private static final QueuePair.Capacity NO_SENDING = new QueuePair.Capacity(1, 0);

    /** The usual speed from which one queue pair no longer fills a link. */
    private static final int TWO_STREAMS_GIGABITS = 400;

    /** In the protection domain of this node's own transfers, which holds no export. */
    private final Nic nic;

    // In the protection domains of peers, by what their tokens allow.
    private final Nic forWriters;
    private final Nic forReaders;

    private final SendQueue.Sink sink;
    private final PortState portAtStart;
    private final Adapter adapter;

    /** The hosts of a cluster are alike, so NICs of one name are on one rail. Empty for a lone NIC, or a slow spare. */
    private final String rail;

    private final Settings settings;
    private final Teardown teardown;
    private final AsyncEvents events;
    /** A queue pair must have a completion queue. Nothing ever completes at an owner, so its responders share one. */
    private final long idleQueue;

    private final ChildResources children = new ChildResources();

    VerbsDomain(Nic nic, PortState port, Environment environment, Teardown teardown) {
        this.nic = nic;
        this.portAtStart = port;
        this.adapter = Sysfs.ofHost().adapter(nic.name(), nic.port());
        List<Adapter> rails = Rails.worthStriping(Sysfs.ofHost().adapters(), Function.identity());
        this.rail = rails.size() > 1 && rails.contains(adapter) ? nic.name() : "";
        this.settings = environment.settings();
        this.teardown = teardown;
        events = new AsyncEvents(nic, environment, teardown);
        idleQueue = teardown.own(Ibv.createCq(nic.context(), 1, 0), Ibv::destroyCq);
        forWriters = nic.apart(teardown);
        forReaders = nic.apart(teardown);
        sink = MemoryRegion.sink(nic, teardown);
        teardown.add(children::close);
    }

    private Nic nicFor(Tenant tenant) {
        return tenant == Tenant.READER ? forReaders : forWriters;
    }

    /** A queue pair's packets all take one port of a bond. */
    @Override
    public int streams(InetSocketAddress owner) {
        int named = nic.settings().streams();
        boolean needsTwo = nic.name().contains("bond") || adapter.gigabitsPerSecond() >= TWO_STREAMS_GIGABITS;
        return named > 0 ? named : needsTwo ? 2 : 1;
    }

    @Override
    public Adapter adapter() {
        return adapter;
    }

    @Override
    public boolean awaitsLink() {
        return !portAtStart.active() && !events.hasLinkComeUp();
    }

    @Override
    public String transport() {
        return VerbsTransport.NAME;
    }

    @Override
    public String description() {
        return "verbs on %s, %s".formatted(nic, portAtStart.ethernet() ? "RoCE v2" : "InfiniBand");
    }

    /** On RoCE the kernel waits seconds for an unreachable client's MAC address. */
    @Override
    public boolean acceptsSlowly() {
        return true;
    }

    @Override
    public boolean isCooperative() {
        return false;
    }

    @Override
    public Channel open(InetSocketAddress owner) {
        Gid controlAddress = Gid.of(Objects.requireNonNullElse(owner.getAddress(), InetAddress.getLoopbackAddress()));
        return children.make("a verbs channel", child -> {
            PortState port = nic.queryPort().requireUsable();
            GidTable.Entry source = port.gids().toDial(controlAddress).orElseThrow();
            Partitions partitions = nic.queryPartitions(port);
            Path path = new Path(
                    rail, settings.verbs().trafficClass(), settings.verbs().serviceLevel(), partitions.usable());
            return new VerbsChannel(
                    nic, new QueuePair.Origin(port, source, partitions, path), sink, events, settings, child);
        });
    }

    @Override
    public Reach reachOfMemory(Region region) {
        return region.kind() == MemoryKind.SYSTEM || region.kind().hasDmabuf() ? Reach.REGISTERED : Reach.STAGED;
    }

    @Override
    public Registration register(Region region) {
        MemorySegment memory = pinnable(region);
        return memory.byteSize() == 0
                ? Registration.NONE
                : children.make(
                        "a verbs registration", child -> MemoryRegion.register(nic, memory, region.device(), child));
    }

    @Override
    public Poller newPoller() {
        return children.make("a verbs poller", VerbsPoller::new);
    }

    @Override
    public int affinity(ConnectionInfo client) {
        if (!(client instanceof ConnectionInfo.Verbs peer)) {
            return 0;
        }
        try {
            return children.whileOpen(nic::queryPort)
                    .toAnswer(peer)
                    .map(source -> affinity(source, peer))
                    .orElse(0);
        } catch (ViceroyException e) {
            log.debug("{} cannot be ranked", nic, e);
            return 0;
        }
    }

    /** Clients with one NIC have no rail to keep to, and are shared out among all that are as near. */
    private int affinity(GidTable.Entry source, ConnectionInfo.Verbs client) {
        Gid address = Gid.ofHex(client.gid());
        String theirs = client.pathOrUnsaid().rail();
        return source.affinity(address, !rail.isEmpty() && !theirs.isEmpty(), rail.equals(theirs));
    }

    @Override
    public Responder accept(ConnectionInfo client, Access access) {
        if (!(client instanceof ConnectionInfo.Verbs peer)) {
            throw new ViceroyException(Kind.REFUSED, "verbs cannot accept a channel of " + client.transport());
        }
        return children.make("a verbs responder", child -> {
            PortState port = nic.queryPort().requireUsable();
            GidTable.Entry source = port.toAnswer(peer).orElseThrow(() -> unreachable(peer));
            Partitions partitions = nic.queryPartitions(port);
            // The bytes of a read leave from this end, so the client's class must apply here.
            Path theirs = peer.pathOrUnsaid();
            Path path = new Path(
                    rail,
                    QueuePair.setOr(theirs.trafficClass(), settings.verbs().trafficClass()),
                    QueuePair.setOr(theirs.serviceLevel(), settings.verbs().serviceLevel()),
                    partitions.commonWith(theirs.pkeys()));
            Tenant tenant = Tenant.of(peer, access);
            QueuePair queuePair = new QueuePair(
                    nicFor(tenant), new QueuePair.Origin(port, source, partitions, path), idleQueue, NO_SENDING, child);
            queuePair.connect(peer, MemoryRegion.remoteRights(access));
            return new VerbsResponder(queuePair, tenant, child);
        });
    }

    @Override
    public Exposure expose(Region region, long offset, long length, Access access) {
        MemorySegment memory = pinnable(region).asSlice(offset, length);
        return children.make(
                "a verbs exposure",
                child -> new VerbsExposure(
                        tenant -> MemoryRegion.expose(
                                nicFor(tenant),
                                memory,
                                region.device(),
                                tenant == Tenant.READER ? Access.READ : access,
                                tenant != Tenant.UNFLUSHED_WRITER,
                                child),
                        child));
    }

    @Override
    public void close() {
        teardown.close();
    }

    private ViceroyException unreachable(ConnectionInfo.Verbs client) {
        return new ViceroyException(
                Kind.REFUSED,
                "%s cannot reach the %s address %s: set viceroy.devices on both nodes to devices of one network"
                        .formatted(description(), client.lid() == 0 ? "RoCE" : "InfiniBand", Gid.ofHex(client.gid())));
    }

    private static MemorySegment pinnable(Region region) {
        if (region.kind() == MemoryKind.HEAP) {
            throw new ViceroyException(Kind.REFUSED, "a NIC cannot reach a Java array: allocate the tensor instead");
        }
        DeviceMemory device = region.device();
        if (device != null && !device.kind().hasDmabuf()) {
            throw device.onlyThroughFabric();
        }
        return region.segment();
    }
}
