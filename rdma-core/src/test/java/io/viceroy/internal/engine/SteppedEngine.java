package io.viceroy.internal.engine;

import static io.viceroy.internal.engine.EngineTest.standIn;
import static org.assertj.core.api.Assertions.assertThat;

import io.viceroy.internal.engine.Resolver.Resolution;
import io.viceroy.internal.memory.LocalTensor;
import io.viceroy.internal.memory.Memory;
import io.viceroy.internal.protocol.Grant;
import io.viceroy.internal.protocol.RemoteKey;
import io.viceroy.internal.runtime.Environment;
import io.viceroy.internal.runtime.failure.Failures;
import io.viceroy.internal.runtime.time.Alarm;
import io.viceroy.internal.runtime.time.Clock;
import io.viceroy.internal.topology.Rails;
import io.viceroy.internal.transport.Channel;
import io.viceroy.internal.transport.Direction;
import io.viceroy.internal.transport.Domain;
import io.viceroy.internal.transport.Outcome;
import io.viceroy.internal.transport.RemoteRegion;
import io.viceroy.internal.transport.Request;
import io.viceroy.testing.TestSettings;
import io.viceroy.wire.Access;
import io.viceroy.wire.DType;
import io.viceroy.wire.Layout;
import io.viceroy.wire.RemoteTensor;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;
import java.util.function.IntFunction;

/** An engine whose time, lanes and owner a test moves by hand. Its mock channels are streams, like those of tcp. */
final class SteppedEngine implements Clock, Driver, AutoCloseable {
    static final int EXPORT_BYTES = 1 << 20;

    private record Timer(long dueNanos, Runnable task) {}

    final RemoteTensor handle = new RemoteTensor(
            "owner:1",
            UUID.randomUUID(),
            UUID.randomUUID(),
            "t",
            EXPORT_BYTES,
            Access.READ_WRITE,
            Layout.of(DType.U8, EXPORT_BYTES));
    final Environment environment = new Environment(TestSettings.DEFAULT, Runnable::run, Runnable::run, this);
    final Memory memory = new Memory(environment);
    final Engine engine = new Engine(
            environment, memory, (_, rail, _) -> resolve(rail), (_, _) -> this, TestSettings::registerAtOnce);

    /** The rails that the engine has asked for, in order. */
    final List<Integer> dialed = new ArrayList<>();

    /** How each rail ends its requests. A rail that is absent keeps them in flight. */
    final Map<Integer, Outcome> outcomes = new HashMap<>();

    IntFunction<CompletableFuture<Resolution>> owner = this::connect;

    /** Is told the name of each call that the engine makes to a mock, and may throw in its place. */
    Consumer<String> beforeCall = _ -> {};

    private final List<Lane> lanes = new ArrayList<>();
    private final List<Lane> driven = new ArrayList<>();
    private final List<Timer> timers = new ArrayList<>();
    private long nowNanos;

    private CompletableFuture<Resolution> resolve(int rail) {
        beforeCall.accept("resolve");
        dialed.add(rail);
        return owner.apply(rail);
    }

    CompletableFuture<Resolution> connect(int rail) {
        Domain domain = standIn(Domain.class, (method, _) -> {
            beforeCall.accept(method);
            return switch (method) {
                case "reach" -> Domain.Reach.DIRECT;
                case "hashCode" -> 0;
                case "fencesToRevoke", "equals" -> false;
                default -> "a mock";
            };
        });
        ArrayDeque<Request> posted = new ArrayDeque<>();
        Channel channel = standIn(Channel.class, (method, arguments) -> {
            beforeCall.accept(method);
            return switch (method) {
                case "limits" -> new Channel.Limits(EXPORT_BYTES, 8, 4 * EXPORT_BYTES, 64);
                case "bytesCrossed" -> 0L;
                case "isStream" -> true;
                case "isShutOut", "withdraw" -> false;
                case "loneRequestBytes" -> (long) EXPORT_BYTES;
                case "post" -> posted.add((Request) arguments[0]);
                case "poll" -> endAll(posted, arguments[0], outcomes.get(rail));
                case "stop" -> endAll(posted, arguments[0], Outcome.LOST);
                default -> null;
            };
        });
        Lane lane =
                engine.open(new Lane.Connection(UUID.randomUUID(), handle.incarnation(), domain, channel, Rails.ONE));
        lanes.add(lane);
        Route route = lane.attach(
                new Grant.Granted(handle.id(), new RemoteKey.Tcp(0, 0, false), EXPORT_BYTES, Access.READ_WRITE),
                new RemoteRegion() {},
                "");
        return CompletableFuture.completedFuture(new Resolution(Map.of(handle.id(), route), Map.of()));
    }

    private static boolean endAll(ArrayDeque<Request> posted, Object completions, Outcome outcome) {
        boolean moved = outcome != null && !posted.isEmpty();
        while (moved && !posted.isEmpty()) {
            ((Channel.Completions) completions).ended(posted.remove(), outcome);
        }
        return moved;
    }

    LocalTensor allocate(int bytes) {
        return memory.allocate(Layout.of(DType.U8, bytes));
    }

    Copy read(LocalTensor destination) {
        return new Copy().set(Direction.READ, destination, null, handle.bytes(0, destination.byteSize()), null);
    }

    /** Returns a read that has no cached route. */
    Copy readOfAnotherExport() {
        RemoteTensor other = new RemoteTensor(
                "owner:1", handle.incarnation(), UUID.randomUUID(), "other", 8, Access.READ, Layout.of(DType.U8, 8));
        return new Copy().set(Direction.READ, allocate(8), null, other, null);
    }

    /** Submits a read, and lets it go as far as it can. */
    Engine.Submitted submitRead(int bytes) {
        Engine.Submitted submitted = engine.submit(Plan.of(read(allocate(bytes))), null);
        settle();
        return submitted;
    }

    /** Steps the lanes until nothing moves. */
    void settle() {
        boolean moved = true;
        for (int steps = 0; moved; steps++) {
            assertThat(steps).as("steps").isLessThan(100);
            moved = false;
            for (Lane lane : List.copyOf(driven)) {
                moved |= lane.step();
                if (lane.tryRelease()) {
                    driven.remove(lane);
                }
            }
        }
    }

    void pass(Duration time) {
        nowNanos += time.toNanos();
        List<Timer> due =
                timers.stream().filter(timer -> timer.dueNanos <= nowNanos).toList();
        timers.removeAll(due);
        due.forEach(timer -> timer.task.run());
        settle();
    }

    @Override
    public long nanoTime() {
        return nowNanos;
    }

    @Override
    public Alarm after(Duration delay, Runnable task) {
        beforeCall.accept("after");
        Timer timer = new Timer(nowNanos + delay.toNanos(), task);
        timers.add(timer);
        return () -> timers.remove(timer);
    }

    @Override
    public void adopt(Lane lane) {
        driven.add(lane);
    }

    @Override
    public void wake() {
        beforeCall.accept("wake");
    }

    @Override
    public void close() {
        beforeCall = _ -> {};
        lanes.forEach(lane -> lane.retire(Failures.nodeClosed()));
        settle();
        engine.close();
        memory.close();
    }
}
