package io.viceroy.internal.transport.shm;

import io.viceroy.internal.memory.accelerator.DeviceMemory;
import io.viceroy.internal.memory.allocator.SharedPlace;
import io.viceroy.internal.memory.region.Region;
import io.viceroy.internal.protocol.ConnectionInfo;
import io.viceroy.internal.protocol.RemoteKey;
import io.viceroy.internal.runtime.Environment;
import io.viceroy.internal.runtime.failure.Failures;
import io.viceroy.internal.transport.Ability;
import io.viceroy.internal.transport.Channel;
import io.viceroy.internal.transport.Domain;
import io.viceroy.internal.transport.Exposure;
import io.viceroy.internal.transport.Poller;
import io.viceroy.internal.transport.Protection;
import io.viceroy.internal.transport.Responder;
import io.viceroy.wire.Access;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.net.InetSocketAddress;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;

/** One node's {@link FlagFile}, its mappings of its peers' files, and its ends of channels. */
final class ShmDomain implements Domain {
    /** There is nothing to revoke: a client releases the export, or is fenced. */
    private record Shared(RemoteKey key, @Nullable String way) implements Exposure {
        @Override
        public void close() {}
    }

    private final FlagFile flagFile;
    private final Environment environment;
    private final PeerFiles files = new PeerFiles();
    private final Set<ShmChannel> channels = ConcurrentHashMap.newKeySet();
    private final Set<ShmResponder> responders = ConcurrentHashMap.newKeySet();
    private boolean closed;

    ShmDomain(FlagFile flagFile, Environment environment) {
        this.environment = environment;
        this.flagFile = flagFile;
    }

    @Override
    public String transport() {
        return ShmTransport.NAME;
    }

    @Override
    public String description() {
        return "shm, between processes of one user on this host";
    }

    @Override
    public Protection protection() {
        return Protection.SAME_USER;
    }

    @Override
    public boolean isCooperative() {
        return true;
    }

    @Override
    public boolean can(Ability ability) {
        return ability != Ability.NOTIFICATIONS;
    }

    /** One core cannot copy as fast as the memory could. */
    @Override
    public int streams(InetSocketAddress owner) {
        return environment.settings().progressThreads();
    }

    @Override
    public synchronized Channel open(InetSocketAddress owner) {
        checkOpen();
        ShmChannel channel = new ShmChannel(flagFile.newFlag(), files, channels::remove);
        channels.add(channel);
        return channel;
    }

    @Override
    public Reach reachOfMemory(Region region) {
        DeviceMemory device = region.device();
        return device == null || device.isCopyable() ? Reach.DIRECT : Reach.STAGED;
    }

    @Override
    public Poller newPoller() {
        return new ShmPoller();
    }

    @Override
    public synchronized Responder accept(ConnectionInfo client, Access access) {
        checkOpen();
        if (access != Access.READ_WRITE) {
            throw new ViceroyException(Kind.REFUSED, "shm cannot enforce a read-only token");
        }
        PeerFlag busy = PeerFlag.of(client, files);
        try {
            ShmResponder responder = new ShmResponder(flagFile.newFlag(), busy, environment, responders::remove);
            responders.add(responder);
            return responder;
        } catch (ViceroyException e) {
            busy.close();
            throw e;
        }
    }

    @Override
    public Exposure expose(Region region, long offset, long length, Access access) {
        DeviceMemory device = region.device();
        if (device != null) {
            return new Shared(device.share(offset, access), device + " is shared by its driver's IPC");
        }
        SharedPlace place = region.sharedPlace();
        if (place == null) {
            if (!region.segment().isNative() || region.isFile()) {
                throw new ViceroyException(
                        Kind.REFUSED,
                        "the owner cannot share that memory, as it is "
                                + (region.isFile() ? "a mapped file" : "an array"));
            }
            return new Shared(
                    new RemoteKey.ProcessMemory(region.segment().address() + offset),
                    "memory is read through the kernel%s, as %s"
                            .formatted(
                                    access == Access.READ ? "" : " and written by the next transport",
                                    region.whyUnshared()));
        }
        return new Shared(new RemoteKey.Shm(place.descriptor(), place.slab(), place.offset() + offset, access), null);
    }

    private void checkOpen() {
        if (closed) {
            throw Failures.nodeClosed();
        }
    }

    @Override
    public synchronized void close() {
        if (!closed) {
            closed = true;
            // The channels first: once the flags are gone, owners assume that this process has stopped copying.
            channels.forEach(ShmChannel::close);
            responders.forEach(ShmResponder::close);
            flagFile.close();
        }
    }
}
