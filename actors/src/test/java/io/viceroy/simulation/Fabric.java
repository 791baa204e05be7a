package io.viceroy.simulation;

import io.viceroy.internal.memory.region.Region;
import io.viceroy.internal.protocol.ConnectionInfo;
import io.viceroy.internal.protocol.RemoteKey;
import io.viceroy.internal.transport.Channel;
import io.viceroy.internal.transport.Direction;
import io.viceroy.internal.transport.Domain;
import io.viceroy.internal.transport.Exposure;
import io.viceroy.internal.transport.Outcome;
import io.viceroy.internal.transport.Poller;
import io.viceroy.internal.transport.RemoteRegion;
import io.viceroy.internal.transport.Request;
import io.viceroy.internal.transport.Responder;
import io.viceroy.wire.Access;
import java.io.IOException;
import java.lang.foreign.ValueLayout;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Function;

/** A transport of single longs, for all nodes of a schedule. */
final class Fabric implements Domain {
    /** What stops a client that has not let go. */
    enum Mode {
        /** Like verbs and tcp: requests travel, land even after their sender has given up, and meet a revoked key. */
        ENFORCED,
        /** Like shm: requests land at once, and no key is checked. */
        COOPERATIVE,
        /** Like fabric and ucx: requests travel, and only a fence stops them. */
        FENCED
    }

    /** The longs of one export. */
    interface Words {
        long read(long offset);

        void write(long value);
    }

    private record Key(Words words, AtomicBoolean revoked) implements RemoteRegion {}

    /** Ends that have been made and not closed. */
    int openEnds;

    private final World world;
    private final Mode mode;
    private final Function<Region, Words> words;
    private final List<Key> keys = new ArrayList<>();
    private final Map<ConnectionInfo, OwnersEnd> ownersEnds = new HashMap<>();

    Fabric(World world, Mode mode, Function<Region, Words> words) {
        this.world = world;
        this.mode = mode;
        this.words = words;
    }

    @Override
    public String transport() {
        return "tcp";
    }

    @Override
    public String description() {
        return "a simulated fabric";
    }

    @Override
    public boolean isCooperative() {
        return mode == Mode.COOPERATIVE;
    }

    @Override
    public boolean fencesToRevoke() {
        return mode != Mode.ENFORCED;
    }

    @Override
    public Channel open(InetSocketAddress owner) {
        openEnds++;
        return new ClientsEnd();
    }

    @Override
    public Poller newPoller() {
        throw new UnsupportedOperationException("the schedule drives the lanes");
    }

    @Override
    public Responder accept(ConnectionInfo client, Access access) {
        openEnds++;
        OwnersEnd end = new OwnersEnd(client);
        ownersEnds.put(end.info, end);
        return end;
    }

    @Override
    public Exposure expose(Region region, long offset, long length, Access access) {
        Key key = new Key(words.apply(region), new AtomicBoolean());
        RemoteKey number = new RemoteKey.Tcp(keys.size(), 0, false);
        keys.add(key);
        return new Exposure() {
            @Override
            public RemoteKey key() {
                return number;
            }

            @Override
            public void close() {
                key.revoked.set(true);
            }
        };
    }

    @Override
    public void close() {}

    private final class OwnersEnd implements Responder {
        final ConnectionInfo info = new ConnectionInfo.Tcp(UUID.randomUUID());
        final ConnectionInfo client;
        boolean fenced;
        boolean isClosed;

        OwnersEnd(ConnectionInfo client) {
            this.client = client;
        }

        @Override
        public ConnectionInfo info() {
            return info;
        }

        @Override
        public boolean fence() {
            fenced |= !(isCooperative() && world.fault("frozen holder"));
            return fenced;
        }

        @Override
        public void close() {
            fenced = true;
            openEnds -= isClosed ? 0 : 1;
            isClosed = true;
        }
    }

    private static final class Flight {
        final Request request;
        final boolean isWrite;
        final Key key;
        final long offset;
        long value;
        Outcome outcome;

        Flight(Request request) {
            this.request = request;
            isWrite = request.direction() == Direction.WRITE;
            key = (Key) request.target();
            offset = request.remote().base();
            value = request.memory().get(ValueLayout.JAVA_LONG, 0);
        }
    }

    private final class ClientsEnd implements Channel {
        private final ConnectionInfo info = new ConnectionInfo.Tcp(UUID.randomUUID());
        private final List<Flight> flights = new ArrayList<>();
        private OwnersEnd owner;
        private long lastLandingNanos;
        private boolean broken;

        @Override
        public ConnectionInfo info() {
            return info;
        }

        @Override
        public void connect(ConnectionInfo ownersEnd) throws IOException {
            world.check(owner == null, "a channel is connected once");
            owner = ownersEnds.get(ownersEnd);
            world.check(owner.client.equals(info), "a reply configures only the channel that it answers");
            if (world.fault("failed probe")) {
                throw new IOException("the probe failed");
            }
        }

        @Override
        public Limits limits() {
            return new Limits(8, 8, 16, 2);
        }

        @Override
        public RemoteRegion importKey(RemoteKey key, long length) {
            return keys.get(((RemoteKey.Tcp) key).index());
        }

        @Override
        public boolean post(Request request) {
            Flight flight = new Flight(request);
            flights.add(flight);
            if (isCooperative()) {
                flight.outcome = owner.fenced ? Outcome.UNSENT : land(flight);
                return true;
            }
            lastLandingNanos = Math.max(
                    lastLandingNanos, world.nanoTime() + world.transit().toNanos());
            world.after(Duration.ofNanos(lastLandingNanos - world.nanoTime()), () -> {
                boolean isRefused = mode == Mode.ENFORCED && flight.key.revoked.get();
                Outcome outcome = owner.fenced ? Outcome.LOST : isRefused ? Outcome.REFUSED : land(flight);
                world.after(world.transit(), () -> flight.outcome = outcome);
            });
            broken |= world.fault("broken channel");
            return true;
        }

        private Outcome land(Flight flight) {
            if (flight.isWrite) {
                flight.key.words.write(flight.value);
            } else {
                flight.value = flight.key.words.read(flight.offset);
            }
            return Outcome.DONE;
        }

        @Override
        public void flush() {}

        @Override
        public boolean poll(Completions completions) throws IOException {
            if (broken) {
                throw new IOException("a fault broke the channel");
            }
            boolean moved = false;
            while (!flights.isEmpty() && flights.getFirst().outcome != null) {
                Flight flight = flights.removeFirst();
                if (flight.outcome == Outcome.DONE && !flight.isWrite) {
                    flight.request.memory().set(ValueLayout.JAVA_LONG, 0, flight.value);
                }
                completions.ended(flight.request, flight.outcome);
                moved = true;
            }
            return moved;
        }

        @Override
        public void stop(Completions completions) {
            while (!flights.isEmpty()) {
                completions.ended(flights.removeFirst().request, Outcome.LOST);
            }
        }

        @Override
        public void close() {
            world.check(flights.isEmpty(), "a channel is stopped before it is closed");
            openEnds--;
        }
    }
}
