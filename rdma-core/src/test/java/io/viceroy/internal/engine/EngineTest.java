package io.viceroy.internal.engine;

import static org.assertj.core.api.Assertions.assertThat;

import io.viceroy.internal.engine.Resolver.Resolution;
import io.viceroy.internal.memory.LocalTensor;
import io.viceroy.internal.memory.Memory;
import io.viceroy.internal.memory.region.Region;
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
import io.viceroy.testing.Needs;
import io.viceroy.testing.TestSettings;
import io.viceroy.wire.Access;
import io.viceroy.wire.DType;
import io.viceroy.wire.Layout;
import io.viceroy.wire.RemoteTensor;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.reflect.Proxy;
import java.nio.channels.FileChannel;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.function.BiFunction;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** The engine a step at a time, over a channel that takes one request and ten seconds for it. */
class EngineTest implements Clock, Driver {
    private static final Layout PAGE = Layout.of(DType.U8, 4096);

    private final RemoteTensor handle =
            new RemoteTensor("owner:1", UUID.randomUUID(), UUID.randomUUID(), "t", 4096, Access.READ_WRITE, PAGE);
    private final Environment environment = new Environment(TestSettings.DEFAULT, Runnable::run, Runnable::run, this);
    private final Memory memory = new Memory(environment);
    private final Engine engine =
            new Engine(environment, memory, (_, _, _) -> resolve(), (_, _) -> this, TestSettings::registerAtOnce);
    private final ArrayDeque<Request> posted = new ArrayDeque<>();
    private final List<Runnable> timers = new ArrayList<>();
    private Domain.Reach reach = Domain.Reach.DIRECT;
    private boolean stalled;
    private long nowNanos;
    private Lane driven;
    private int channels;

    private CompletableFuture<Resolution> resolve() {
        channels++;
        Domain domain = standIn(Domain.class, (method, arguments) -> switch (method) {
            case "reach" -> ((Region) arguments[0]).segment().byteSize() == 4096 ? reach : Domain.Reach.DIRECT;
            case "hashCode" -> 0;
            case "fencesToRevoke" -> false;
            default -> "a stand-in";
        });
        Channel channel = standIn(Channel.class, (method, arguments) -> switch (method) {
            case "limits" -> new Channel.Limits(4096, 8, 4096, 1);
            case "bytesCrossed" -> 0L;
            case "isStream", "isShutOut", "withdraw" -> false;
            case "loneRequestBytes" -> 4096L;
            case "post" -> posted.add((Request) arguments[0]);
            case "poll" -> !stalled && end(arguments[0], Outcome.DONE);
            case "stop" -> end(arguments[0], Outcome.LOST);
            default -> null;
        });
        Route route = engine.open(
                        new Lane.Connection(UUID.randomUUID(), handle.incarnation(), domain, channel, Rails.ONE))
                .attach(
                        new Grant.Granted(handle.id(), new RemoteKey.Tcp(0, 0, false), 4096, Access.READ_WRITE),
                        new RemoteRegion() {},
                        "");
        return CompletableFuture.completedFuture(new Resolution(Map.of(handle.id(), route), Map.of()));
    }

    private boolean end(Object completions, Outcome outcome) {
        Request request = posted.poll();
        if (request != null) {
            ((Channel.Completions) completions).ended(request, outcome);
        }
        return request != null;
    }

    static <T> T standIn(Class<T> type, BiFunction<String, Object[], Object> answers) {
        return type.cast(Proxy.newProxyInstance(
                type.getClassLoader(),
                new Class<?>[] {type},
                (_, method, arguments) -> answers.apply(method.getName(), arguments)));
    }

    @Override
    public long nanoTime() {
        return nowNanos;
    }

    @Override
    public Alarm after(Duration delay, Runnable task) {
        timers.add(task);
        return Alarm.NONE;
    }

    @Override
    public void adopt(Lane lane) {
        driven = lane;
    }

    @Override
    public void wake() {}

    private void runOut() {
        for (int steps = 0; driven != null; steps++) {
            assertThat(steps).as("steps").isLessThan(100);
            nowNanos += Duration.ofSeconds(10).toNanos();
            List<Runnable> due = List.copyOf(timers);
            timers.clear();
            due.forEach(Runnable::run);
            Lane lane = driven;
            lane.step();
            driven = lane.tryRelease() ? null : lane;
        }
    }

    private CompletableFuture<Void> submit(Direction direction, LocalTensor tensor) {
        return engine.submit(Plan.of(new Copy().set(direction, tensor, null, handle, null)), null)
                .completion();
    }

    private static ViceroyException failureOf(CompletableFuture<Void> transfer) {
        return Failures.typed(transfer.exceptionNow(), Kind.REFUSED);
    }

    @AfterEach
    void closeAll() {
        Route route = engine.routes().find(handle.id(), 0);
        if (route != null) {
            route.lane.retire(Failures.nodeClosed());
        }
        runOut();
        engine.close();
        memory.close();
    }

    @Test
    void waitingInALineThatMovesIsProgress() {
        LocalTensor tensor = memory.allocate(PAGE);
        List<CompletableFuture<Void>> transfers =
                Stream.generate(() -> submit(Direction.READ, tensor)).limit(20).toList();
        runOut();
        assertThat(Duration.ofNanos(nowNanos))
                .isGreaterThan(TestSettings.DEFAULT.timeout().multipliedBy(5));
        assertThat(transfers).allSatisfy(transfer -> assertThat(transfer).isCompleted());
    }

    @Test
    void waitingInALineThatStandsIsNot() {
        stalled = true;
        LocalTensor tensor = memory.allocate(PAGE);
        CompletableFuture<Void> sent = submit(Direction.WRITE, tensor);
        CompletableFuture<Void> inLine = submit(Direction.WRITE, tensor);
        runOut();
        assertThat(failureOf(sent)).hasMessageContaining("no progress for 30 s");
        assertThat(failureOf(sent).outcomeUnknown()).isTrue();
        assertThat(failureOf(inLine).outcomeUnknown()).isFalse();
    }

    @ParameterizedTest
    @EnumSource
    void stagedMemoryThatFaultsFailsItsOwnTransferAlone(Direction direction, @TempDir Path folder) throws IOException {
        Needs.linux();
        reach = Domain.Reach.STAGED;
        try (Arena arena = Arena.ofShared();
                FileChannel file = FileChannel.open(
                        folder.resolve("cut"),
                        StandardOpenOption.CREATE,
                        StandardOpenOption.READ,
                        StandardOpenOption.WRITE)) {
            LocalTensor cutShort = memory.wrap(file.map(FileChannel.MapMode.READ_WRITE, 0, 4096, arena), PAGE);
            file.truncate(0);
            CompletableFuture<Void> faulty = submit(direction, cutShort);
            CompletableFuture<Void> sound = submit(direction, memory.allocate(PAGE));
            runOut();
            assertThat(failureOf(faulty)).hasMessageContaining("local memory");
            assertThat(sound).isCompleted();
            assertThat(channels).isOne();
        }
    }
}
