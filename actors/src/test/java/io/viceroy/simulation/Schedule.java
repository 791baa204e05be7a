package io.viceroy.simulation;

import io.viceroy.internal.engine.Copy;
import io.viceroy.internal.engine.Driver;
import io.viceroy.internal.engine.Engine;
import io.viceroy.internal.engine.Lane;
import io.viceroy.internal.engine.Plan;
import io.viceroy.internal.engine.Resolver.Resolution;
import io.viceroy.internal.export.Exported;
import io.viceroy.internal.link.Link;
import io.viceroy.internal.memory.LocalTensor;
import io.viceroy.internal.memory.Memory;
import io.viceroy.internal.memory.region.Region;
import io.viceroy.internal.runtime.Environment;
import io.viceroy.internal.runtime.actor.Mailbox;
import io.viceroy.internal.runtime.concurrent.Futures;
import io.viceroy.internal.runtime.failure.Failures;
import io.viceroy.internal.runtime.metrics.Counter;
import io.viceroy.internal.session.Candidates;
import io.viceroy.internal.session.ClientCommand;
import io.viceroy.internal.session.PeerClient;
import io.viceroy.internal.session.PeerRequest;
import io.viceroy.internal.session.Signal;
import io.viceroy.internal.transport.Direction;
import io.viceroy.testing.TestSettings;
import io.viceroy.wire.Access;
import io.viceroy.wire.DType;
import io.viceroy.wire.Layout;
import io.viceroy.wire.RemoteTensor;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;
import java.util.function.LongSupplier;

/** The real engine, exports and state machines of a client and an owner, under one seed's faults. */
final class Schedule implements Driver, PeerClient.Parent {
    private static final int VERSIONS = 6;
    private static final int SNAPSHOTS = 4;
    private static final int TRANSFERS_EACH_WAY = 8;
    private static final int SIGNALS_EACH_WORKER = 3;
    private static final Duration POLL = Duration.ofMillis(4);
    private static final Duration SLACK = POLL.multipliedBy(3);

    private record Shared(Exported export, Cell cell, Effects effects) {}

    private final World world;
    private final Map<Region, Fabric.Words> words = new HashMap<>();
    private final Fabric.Mode mode;
    private final Fabric fabric;
    private final Environment client;
    private final Memory memory;
    private final Engine engine;
    private final Mailbox<ClientCommand> peer;
    private final boolean hasVersions;
    private final List<Publisher> publishers = new ArrayList<>();
    private final List<Owner> owners = new ArrayList<>();
    private final List<LossyLink> links = new ArrayList<>();
    private final List<Shared> shared = new ArrayList<>();
    private final List<CompletableFuture<?>> drops = new ArrayList<>();
    private final Doubts doubts;
    private PeerClient peerClient;
    private long lastWritten;
    private int signalsSent;
    private int busyWorkers;

    Schedule(long seed) {
        world = new World(seed);
        doubts = new Doubts(world);
        mode = List.of(Fabric.Mode.values()).get(world.pick(Fabric.Mode.values().length));
        world.count(mode.name());
        fabric = new Fabric(world, mode, words::get);
        hasVersions = world.pick(3) == 0;
        client = world.newEnvironment();
        memory = new Memory(client);
        engine = new Engine(
                client,
                memory,
                (_, rail, handles) -> resolve(rail, handles),
                (_, _) -> this,
                TestSettings::registerAtOnce);
        PeerClient.Setup setup = new PeerClient.Setup(
                Owner.ADDRESS, client, engine, new Candidates(List.of(fabric), List.of(), true), this::dial);
        peer = world.spawn("peer", self -> peerClient = new PeerClient(setup, self, this));
    }

    World run() {
        busyWorkers = 5;
        startOwner();
        if (hasVersions) {
            busyWorkers++;
            new Reader(world, memory, engine, peer, () -> publishers.getLast().set)
                    .read(SNAPSHOTS, () -> busyWorkers--);
        }
        // Not always: signals have lost channels fenced, and the transfers must do without that help too.
        int signals = world.pick(4) == 0 ? SIGNALS_EACH_WORKER : 0;
        keepSignalling(signals);
        keepSignalling(signals);
        work(Direction.WRITE, TRANSFERS_EACH_WAY);
        work(Direction.READ, TRANSFERS_EACH_WAY);
        disturb(world.pick(6));
        world.runUntil(() -> busyWorkers == 0, "every transfer and drop ends");

        world.heal();
        world.runOut();
        if (mode == Fabric.Mode.FENCED) {
            // A client learns that it was fenced only by using the channel, and only a read can then be retried.
            transfer(
                    Direction.READ,
                    shared.getLast(),
                    Duration.ofSeconds(5),
                    false,
                    failure ->
                            world.check(failure == null, "once the faults are over, the next read works: " + failure));
            world.runOut();
        }
        transfer(
                Direction.WRITE,
                shared.getLast(),
                Duration.ofSeconds(5),
                false,
                failure ->
                        world.check(failure == null, "once the faults are over, the next transfer works: " + failure));
        world.runOut();

        if (signals > 0) {
            signal(
                    shared.getLast(),
                    Duration.ofSeconds(5),
                    failure -> world.check(
                            failure == null, "once the faults are over, the next signal works: " + failure));
            world.runOut();
        }
        links.forEach(LossyLink::cut);
        world.runOut();
        world.check(fabric.openEnds == 0, "both ends of every channel are closed");
        world.check(peerClient.isIdle(), "the client awaits nothing");
        world.check(client.counters().get(Counter.CHANNELS) == 0, "the client counts no channel");
        publishers.forEach(publisher -> publisher.checkUnpinned(VERSIONS + 1));
        for (Owner owner : owners) {
            world.check(owner.environment.counters().get(Counter.CHANNELS) == 0, "an owner counts no channel");
        }
        drops.forEach(gone -> world.check(gone.isDone(), "a drop that was late completes in the end"));
        if (world.violations.isEmpty()) {
            owners.forEach(Owner::close);
            memory.close();
        }
        return world;
    }

    private void startOwner() {
        owners.add(new Owner(world, fabric));
        export();
        if (hasVersions) {
            busyWorkers++;
            publishers.add(new Publisher(world, owners.getLast(), words));
            publishers.getLast().publish(1, VERSIONS, () -> busyWorkers--);
        }
    }

    private void export() {
        Owner owner = owners.getLast();
        // Transfers reach only the cell, which leaves the real memory to the atomics.
        long[] word = new long[1];
        LocalTensor tensor = owner.memory.wrap(MemorySegment.ofArray(word), Layout.of(DType.I64));
        Cell cell = new Cell(world);
        words.put(tensor.region(), cell);
        Exported export = owner.exporter.export(Owner.ADDRESS, null, tensor, Access.READ_WRITE);
        shared.add(new Shared(export, cell, new Effects(word, export)));
    }

    private CompletableFuture<Link.Dialed> dial() {
        CompletableFuture<Link.Dialed> dialed = new CompletableFuture<>();
        world.after(world.transit(), () -> {
            if (world.fault("refused dial")) {
                dialed.completeExceptionally(new ViceroyException(Kind.PEER_LOST, "refused"));
                return;
            }
            links.add(new LossyLink(world));
            dialed.complete(owners.getLast().admit(links.getLast()));
        });
        return dialed;
    }

    private CompletableFuture<Resolution> resolve(int rail, List<RemoteTensor> handles) {
        return peer.ask(reply -> new PeerRequest.Resolve(rail, handles, reply));
    }

    private void work(Direction direction, int left) {
        if (left == 0) {
            busyWorkers--;
            return;
        }
        Shared target = pickTarget();
        Duration deadline = pickDeadline();
        transfer(
                direction,
                target,
                deadline,
                world.pick(8) == 0,
                _ -> world.after(world.upTo(10), () -> work(direction, left - 1)));
    }

    private Shared pickTarget() {
        return shared.get(world.pick(5) == 0 ? world.pick(shared.size()) : shared.size() - 1);
    }

    private Duration pickDeadline() {
        return world.upTo(world.pick(3) == 0 ? 20 : 1000).plusNanos(1);
    }

    private void keepSignalling(int left) {
        if (left == 0) {
            busyWorkers--;
            return;
        }
        signal(pickTarget(), pickDeadline(), _ -> world.after(world.upTo(30), () -> keepSignalling(left - 1)));
    }

    private void signal(Shared target, Duration deadline, Consumer<ViceroyException> then) {
        int index = signalsSent++;
        Signal signal = world.pick(2) == 0 ? target.effects.atomic(index) : target.effects.notification(index);
        LongSupplier effects = () -> target.effects.of(index);
        UUID owner = signal.handle().incarnation();
        Runnable settleDoubts = doubts.starting(owner);
        long dueNanos = world.nanoTime() + deadline.toNanos();
        signal.failAfter(client, deadline);
        peer.tell(new PeerRequest.Send(signal, new CompletableFuture<>()));
        Futures.onEnd(signal.outcome(), (previous, thrown) -> {
            ViceroyException failure = thrown == null ? null : Failures.typed(thrown, Kind.MISUSE);
            world.check(world.nanoTime() <= dueNanos, "a signal ends by its deadline");
            world.check(failure == null || failure.kind() != Kind.MISUSE, "no internal fault: " + failure);
            if (failure != null && failure.outcomeUnknown()) {
                world.count("signal in doubt");
                doubts.add(owner, effects);
                world.checkNeverChanges(() -> effects.getAsLong() / 2, "a signal takes effect at most once");
            } else {
                world.count(failure == null ? "signal applied" : "signal not applied");
                world.checkNeverChanges(effects, "a signal's certain outcome stands");
            }
            if (failure == null) {
                world.check(effects.getAsLong() == 1, "a signal that succeeds has taken effect once");
                world.check(Effects.within(previous, index) == 0, "an atomic returns what was there before it");
                settleDoubts.run();
            } else {
                world.check(effects.getAsLong() <= (failure.outcomeUnknown() ? 1 : 0), "a failure tells the truth");
            }
            then.accept(failure);
        });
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
        UUID owner = target.export.handle().incarnation();
        Runnable settleDoubts = doubts.starting(owner);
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
            if (failure == null) {
                settleDoubts.run();
            }
            if (failure == null && isWrite) {
                target.cell.writeSucceeded(local[0]);
            } else if (failure == null) {
                world.check(local[0] >= atLeast, "a read sees the writes that succeeded before it");
            } else if (failure.outcomeUnknown()) {
                world.count("unknown outcome");
                doubts.add(owner, () -> target.cell.landings(local[0]));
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
        drops.add(victim.export.gone());
        Futures.onEnd(victim.export.drop(), (_, failure) -> {
            busyWorkers--;
            if (failure == null) {
                world.count("drop");
                victim.cell.dropped();
                world.checkNeverChanges(victim.effects::total, "dropped means gone, also for a signal");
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

    @Override
    public void idle(long requestsSeen) {}

    @Override
    public List<CompletableFuture<?>> openReplies() {
        world.check(false, "the client's actor does not fail");
        return List.of();
    }
}
