package io.viceroy.internal.transport.contract;

import static org.assertj.core.api.Assertions.assertThat;

import io.viceroy.internal.memory.geometry.Pieces;
import io.viceroy.internal.memory.region.Region;
import io.viceroy.internal.runtime.Environment;
import io.viceroy.internal.transport.Channel;
import io.viceroy.internal.transport.Direction;
import io.viceroy.internal.transport.Domain;
import io.viceroy.internal.transport.Exposure;
import io.viceroy.internal.transport.Outcome;
import io.viceroy.internal.transport.Registration;
import io.viceroy.internal.transport.RemoteRegion;
import io.viceroy.internal.transport.Responder;
import io.viceroy.internal.transport.Transport;
import io.viceroy.wire.Access;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Supplier;

/** An owner and a client. It closes what a test has made. */
public final class Rig implements AutoCloseable {
    /** More than a page, and odd, so that no exposure begins or ends at a boundary. */
    private static final int GUARD_BYTES = 4099;

    private final Side owner;
    private final Side client;
    private final List<Runnable> channelEnds = new ArrayList<>();
    private final List<Runnable> keys = new ArrayList<>();
    private boolean isEncrypted;

    public Rig(Transport transport, Supplier<Environment> environments, boolean listens) throws IOException {
        owner = new Side(transport, environments.get(), listens);
        try {
            client = new Side(transport, environments.get(), false);
        } catch (RuntimeException e) {
            owner.close();
            throw e;
        }
    }

    /** Has the links that are made from now on use TLS. */
    public void encrypt() {
        isEncrypted = true;
    }

    public Side owner() {
        return owner;
    }

    public Side client() {
        return client;
    }

    public boolean isEnforced() {
        return !owner.domain().isCooperative();
    }

    public Link connect() throws IOException {
        return connect(Access.READ_WRITE);
    }

    public Link connect(Access access) throws IOException {
        Channel channel = isEncrypted
                ? client.domain().openEncrypted(owner.address())
                : client.domain().open(owner.address());
        channelEnds.add(channel::close);
        Responder responder = owner.domain().accept(channel.info(), access);
        channelEnds.add(responder::close);
        channel.connect(responder.info());
        Driver driver = new Driver(channel, client.domain().newPoller());
        channelEnds.add(driver::close);
        return new Link(driver, responder);
    }

    /** Returns new test data at the owner, with markers on both sides of it. */
    public Exposed expose(long length, Access access) {
        Region region = owner.allocate(length + 2 * GUARD_BYTES);
        Bytes.scramble(region.segment().fill(Bytes.MARKER).asSlice(GUARD_BYTES, length));
        return expose(region, GUARD_BYTES, length, access);
    }

    public Exposed expose(Region region, long offset, long length, Access access) {
        Exposure exposure = owner.domain().expose(region, offset, length, access);
        keys.add(exposure::close);
        // A transport may register the memory only now.
        var _ = exposure.key();
        return new Exposed(region, offset, length, exposure);
    }

    /** Returns new test data at the client. */
    public Buffer buffer(long bytes) {
        Region region = client.allocate(bytes);
        Bytes.scramble(region.segment());
        return buffer(region);
    }

    public Buffer buffer(Region region) {
        if (client.domain().reach(region) == Domain.Reach.DIRECT) {
            return new Buffer(region.segment(), Registration.NONE);
        }
        Registration registration = client.domain().register(region);
        keys.add(registration::close);
        return new Buffer(region.segment(), registration);
    }

    /** Runs a transfer in requests of at most so many bytes, and checks every byte of both sides' memory. */
    public void assertCopies(
            Link link, Direction direction, Buffer buffer, Pieces local, Exposed exposed, Pieces remote, long mostBytes)
            throws IOException {
        assertThat(local.byteSize()).isEqualTo(remote.byteSize());
        MemorySegment here = Bytes.snapshot(buffer.memory());
        MemorySegment there = Bytes.snapshot(exposed.region().segment());
        if (direction == Direction.READ) {
            Bytes.copy(there.asSlice(exposed.offset()), remote, here, local);
        } else {
            Bytes.copy(here, local, there.asSlice(exposed.offset()), remote);
        }
        try (RemoteRegion target = link.attach(exposed)) {
            Driver driver = link.driver();
            assertThat(driver.run(driver.split(direction, buffer, local, target, remote, mostBytes)))
                    .containsOnly(Outcome.DONE);
        }
        String what = direction + " of " + local.byteSize() + " bytes";
        Bytes.assertSame(what + ", at the owner", exposed.region().segment(), there);
        Bytes.assertSame(what + ", at the client", buffer.memory(), here);
    }

    /** Moves all of an exposure's bytes, and checks them. */
    public void assertCopies(Link link, Direction direction, Exposed exposed) throws IOException {
        Pieces all = Bytes.run(0, exposed.length());
        assertCopies(link, direction, buffer(exposed.length()), all, exposed, all, Long.MAX_VALUE);
    }

    /** Uses a new channel both ways, which also gives stray bytes of an old one the time to arrive. */
    public void assertStillWorks() throws IOException {
        Link link = connect();
        for (Direction direction : Direction.values()) {
            assertCopies(link, direction, expose(100_000, Access.READ_WRITE));
        }
    }

    /** Closes all that the test has made but the domains. */
    void closeChildren() {
        channelEnds.reversed().forEach(Runnable::run);
        keys.forEach(Runnable::run);
    }

    /** Leaves all that the test has made for the domains to close. */
    void abandonChildren() {
        channelEnds.clear();
        keys.clear();
    }

    @Override
    public void close() {
        try (owner;
                client) {
            closeChildren();
        }
    }
}
