package io.viceroy.simulation;

import io.viceroy.internal.engine.Copy;
import io.viceroy.internal.engine.Driver;
import io.viceroy.internal.engine.Engine;
import io.viceroy.internal.engine.Lane;
import io.viceroy.internal.engine.Plan;
import io.viceroy.internal.engine.Resolver.Resolution;
import io.viceroy.internal.export.Catalogue;
import io.viceroy.internal.export.Exported;
import io.viceroy.internal.export.Tenants;
import io.viceroy.internal.link.Link;
import io.viceroy.internal.memory.LocalTensor;
import io.viceroy.internal.memory.Memory;
import io.viceroy.internal.memory.Region;
import io.viceroy.internal.runtime.Counter;
import io.viceroy.internal.runtime.Environment;
import io.viceroy.internal.runtime.Failures;
import io.viceroy.internal.runtime.Futures;
import io.viceroy.internal.session.Candidates;
import io.viceroy.internal.session.Dialer;
import io.viceroy.internal.session.Guest;
import io.viceroy.internal.session.Loop;
import io.viceroy.internal.transport.Direction;
import io.viceroy.wire.Access;
import io.viceroy.wire.DType;
import io.viceroy.wire.Layout;
import io.viceroy.wire.RemoteTensor;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.lang.foreign.MemorySegment;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.function.Consumer;

/** The real engine, exports and state machines of a client and an owner, under one seed's faults. */
final class Schedule implements Driver {
    private static final String ADDRESS = "owner:1";
    private static final int TRANSFERS_EACH_WAY = 8;
    private static final Duration POLL = Duration.ofMillis(4);
    private static final Duration SLACK = POLL.multipliedBy(3);

    private record Shared(Exported export, Cell cell) {}

    private record Owner(Environment environment, Memory memory, Catalogue catalogue, Tenants tenants) {}

    private final World world;
    private final Map<Region, Cell> cells = new HashMap<>();
    private final Fabric fabric;
    private final Environment client;
    private final Memory memory;
    private final Engine engine;
    private final Executor mailbox;
    private final Dialer dialer;
    private final List<Owner> owners = new ArrayList<>();
    private final List<LossyLink> links = new ArrayList<>();
    private final List<Shared> shared = new ArrayList<>();
    private long lastWritten;
    private int busyWorkers;

    Schedule(long seed) {
        world = new World(seed);
        fabric = new Fabric(world, world.pick(3) == 0, cells::get);
        client = world.newEnvironment();
        memory = new Memory(client);
        mailbox = world.newMailbox();
        engine = new Engine(client, memory, (_, rail, handles) -> resolve(rail, handles), _ -> this);
        dialer = new Dialer(
                ADDRESS,
                new Loop(client, mailbox),
                engine,
                new Candidates(List.of(fabric), List.of(), true),
                this::dial);
    }

    World run() {
        startOwner();
        busyWorkers = 3;
        work(Direction.WRITE, TRANSFERS_EACH_WAY);
        work(Direction.READ, TRANSFERS_EACH_WAY);
        disturb(world.pick(6));
        world.runUntil(() -> busyWorkers == 0, "every transfer and drop ends");

        world.heal();
        world.runOut();
        transfer(
                Direction.WRITE,
                shared.getLast(),
                Duration.ofSeconds(5),
                false,
                failure ->
                        world.check(failure == null, "once the faults are over, the next transfer works: " + failure));
        world.runOut();

        mailbox.execute(() -> dialer.hangUp(Failures.nodeClosed()));
        world.runOut();
        world.check(fabric.openEnds == 0, "both ends of every channel are closed");
        world.check(dialer.isIdle(), "the dialer awaits nothing");
        world.check(client.counters().get(Counter.CHANNELS) == 0, "the client counts no channel");
        if (world.violations.isEmpty()) {
            for (Owner owner : owners) {
                owner.catalogue.close();
                owner.memory.close();
            }
            memory.close();
        }
        return world;
    }

    private void startOwner() {
        Environment environment = world.newEnvironment();
        Memory own = new Memory(environment);
        owners.add(new Owner(
                environment, own, new Catalogue(environment, own), new Tenants(environment, List.of(fabric))));
        export();
    }

    private void export() {
        Owner owner = owners.getLast();
        LocalTensor tensor = owner.memory.wrap(MemorySegment.ofArray(new long[1]), Layout.of(DType.I64));
        Cell cell = new Cell(world);
        cells.put(tensor.region(), cell);
        shared.add(new Shared(owner.catalogue.export(ADDRESS, null, tensor, Access.READ_WRITE), cell));
    }

    private CompletableFuture<Link.Dialed> dial() {
        CompletableFuture<Link.Dialed> dialed = new CompletableFuture<>();
        world.after(world.transit(), () -> {
            if (world.fault("refused dial")) {
                dialed.completeExceptionally(new ViceroyException(Kind.PEER_LOST, "refused"));
                return;
            }
            Owner owner = owners.getLast();
            LossyLink link = new LossyLink(world);
            links.add(link);
            Link.Accepted accepted = new Link.Accepted(link.other(), "the client", Access.READ_WRITE);
            new Guest(new Loop(owner.environment, world.newMailbox()), owner.catalogue, owner.tenants, accepted)
                    .start();
            InetSocketAddress address = new InetSocketAddress(InetAddress.getLoopbackAddress(), 1);
            dialed.complete(new Link.Dialed(link, address, owner.catalogue.incarnation(), List.of("tcp")));
        });
        return dialed;
    }

    private CompletableFuture<Resolution> resolve(int rail, List<RemoteTensor> handles) {
        return CompletableFuture.completedFuture(dialer).thenComposeAsync(_ -> dialer.resolve(rail, handles), mailbox);
    }

    private void work(Direction direction, int left) {
        if (left == 0) {
            busyWorkers--;
            return;
        }
        Shared target = shared.get(world.pick(5) == 0 ? world.pick(shared.size()) : shared.size() - 1);
        Duration deadline = world.upTo(world.pick(3) == 0 ? 20 : 1000);
        transfer(
                direction,
                target,
                deadline,
                world.pick(8) == 0,
                _ -> world.after(world.upTo(10), () -> work(direction, left - 1)));
    }

    private void transfer(
            Direction direction, Shared target, Duration deadline, boolean cancel, Consumer<ViceroyException> then) {
        boolean isWrite = direction == Direction.WRITE;
        long[] local = {isWrite ? ++lastWritten : -1};
        LocalTensor tensor = memory.wrap(MemorySegment.ofArray(local), Layout.of(DType.I64));
        long dueNanos = world.nanoTime()
                + deadline.plus(World.SETTINGS.drainTime()).plus(SLACK).toNanos();
        long atLeast = target.cell.lastSuccess();
        boolean wasDropped = target.cell.isDropped();
        Engine.Submitted submitted =
                engine.submit(Plan.of(new Copy().set(direction, tensor, null, target.export.handle(), null)), deadline);
        if (cancel) {
            world.after(
                    world.upTo(6), () -> submitted.operation().abort(new ViceroyException(Kind.CANCELLED, "cancel")));
        }
        Futures.onEnd(submitted.completion(), (_, thrown) -> {
            ViceroyException failure = thrown == null ? null : Failures.typed(thrown, Kind.MISUSE);
            world.count(failure == null ? "success" : failure.kind().name());
            world.check(world.nanoTime() <= dueNanos, "a transfer ends by its deadline and the drain");
            world.check(failure != null || !wasDropped, "a dropped handle fails");
            world.check(failure == null || failure.kind() != Kind.MISUSE, "no internal fault: " + failure);
            if (failure == null && isWrite) {
                target.cell.writeSucceeded(local[0]);
            } else if (failure == null) {
                world.check(local[0] >= atLeast, "a read sees the writes that succeeded before it");
            } else if (failure.outcomeUnknown()) {
                world.count("unknown outcome");
            } else if (isWrite) {
                target.cell.writeCertainlyFailed(local[0]);
            }
            then.accept(failure);
        });
    }

    private void disturb(int left) {
        if (left == 0) {
            busyWorkers--;
            return;
        }
        world.after(world.upTo(60), () -> {
            switch (world.pick(4)) {
                case 0 -> cut();
                case 1 -> restart();
                default -> drop();
            }
            disturb(left - 1);
        });
    }

    private void cut() {
        if (!links.isEmpty()) {
            world.count("cut");
            (world.pick(2) == 0 ? links.getLast() : links.getLast().other()).cut();
        }
    }

    private void restart() {
        world.count("restart");
        links.forEach(link -> link.other().cut());
        startOwner();
    }

    private void drop() {
        Shared victim = shared.getLast();
        busyWorkers++;
        Futures.onEnd(victim.export.drop(), (_, failure) -> {
            busyWorkers--;
            if (failure == null) {
                world.count("drop");
                victim.cell.dropped();
            }
        });
        export();
    }

    @Override
    public void adopt(Lane lane) {
        world.after(Duration.ofNanos(1000), () -> drive(lane));
    }

    private void drive(Lane lane) {
        boolean moved = lane.step();
        if (!lane.tryRelease()) {
            world.after(moved ? Duration.ofNanos(1000) : POLL, () -> drive(lane));
        }
    }

    @Override
    public void wake() {}
}
