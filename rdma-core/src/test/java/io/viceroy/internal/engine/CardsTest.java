package io.viceroy.internal.engine;

import static io.viceroy.internal.engine.EngineTest.standIn;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.tuple;

import io.viceroy.internal.engine.Resolver.Resolution;
import io.viceroy.internal.memory.LocalTensor;
import io.viceroy.internal.memory.Memory;
import io.viceroy.internal.protocol.Grant;
import io.viceroy.internal.protocol.RemoteKey;
import io.viceroy.internal.runtime.Environment;
import io.viceroy.internal.runtime.failure.Failures;
import io.viceroy.internal.topology.Adapter;
import io.viceroy.internal.topology.Place;
import io.viceroy.internal.topology.Rails;
import io.viceroy.internal.transport.Channel;
import io.viceroy.internal.transport.Direction;
import io.viceroy.internal.transport.Domain;
import io.viceroy.internal.transport.Outcome;
import io.viceroy.internal.transport.Registration;
import io.viceroy.internal.transport.RemoteRegion;
import io.viceroy.internal.transport.Request;
import io.viceroy.testing.TestSettings;
import io.viceroy.wire.Access;
import io.viceroy.wire.DType;
import io.viceroy.wire.Layout;
import io.viceroy.wire.RemoteTensor;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** The engine a step at a time, over three cards that only note what they were asked to move. */
class CardsTest implements Driver {
    private static final int BYTES = (9 << 20) + 1;
    private static final Layout LAYOUT = Layout.of(DType.U8, BYTES);
    private static final Rails RAILS = new Rails(
            IntStream.range(0, 3)
                    .mapToObj(card -> new Adapter("nic" + card, 1, Place.UNKNOWN, true, 100))
                    .toList(),
            1);

    private record Moved(String owner, int card, long from, long length) {}

    private final RemoteTensor handle = handleAt("owner:1");
    private final Environment environment = new Environment(TestSettings.DEFAULT, Runnable::run);
    private final Memory memory = new Memory(environment);
    private final Engine engine = new Engine(
            environment,
            memory,
            (_, rail, handles) -> resolve(rail, handles.getFirst()),
            (_, _) -> this,
            TestSettings::registerAtOnce);
    private final Map<Integer, Domain> domains = new HashMap<>();
    private final List<Lane> lanes = new ArrayList<>();
    private final ArrayDeque<Lane> driven = new ArrayDeque<>();
    private final List<Moved> moved = new ArrayList<>();
    private Rails rails = RAILS;
    private List<String> nearTheExport = List.of();
    private List<Integer> unableToRegister = List.of();

    private static RemoteTensor handleAt(String owner) {
        return new RemoteTensor(owner, UUID.randomUUID(), UUID.randomUUID(), "t", BYTES, Access.READ, LAYOUT);
    }

    private Domain domainOf(int card) {
        return standIn(Domain.class, (method, _) -> switch (method) {
            case "reach" -> Domain.Reach.REGISTERED;
            case "register" -> register(card);
            case "hashCode" -> card;
            case "fencesToRevoke" -> false;
            default -> "a stand-in";
        });
    }

    private CompletableFuture<Resolution> resolve(int card, RemoteTensor handle) {
        Domain domain = domains.computeIfAbsent(card, this::domainOf);
        ArrayDeque<Request> posted = new ArrayDeque<>();
        Channel channel = standIn(Channel.class, (method, arguments) -> switch (method) {
            case "limits" -> new Channel.Limits(1 << 20, 8, 1 << 20, 1);
            case "bytesCrossed" -> 0L;
            case "isStream", "isShutOut", "withdraw" -> false;
            case "loneRequestBytes" -> 1L << 20;
            case "post" -> posted.add((Request) arguments[0]);
            case "poll" ->
                !posted.isEmpty() && end(handle.owner(), card, posted.remove(), (Channel.Completions) arguments[0]);
            default -> null;
        });
        Lane lane = engine.open(new Lane.Connection(UUID.randomUUID(), handle.incarnation(), domain, channel, rails));
        lanes.add(lane);
        Route route = lane.attach(
                new Grant.Granted(handle.id(), new RemoteKey.Tcp(0, 0, false), BYTES, Access.READ).near(nearTheExport),
                new RemoteRegion() {},
                "");
        return CompletableFuture.completedFuture(new Resolution(Map.of(handle.id(), route), Map.of()));
    }

    private Registration register(int card) {
        if (unableToRegister.contains(card)) {
            throw new ViceroyException(Kind.REFUSED, "the card is gone");
        }
        return Registration.NONE;
    }

    private boolean end(String owner, int card, Request request, Channel.Completions completions) {
        moved.add(new Moved(owner, card, request.remoteFrom(), request.length()));
        completions.ended(request, Outcome.DONE);
        return true;
    }

    @Override
    public void adopt(Lane lane) {
        driven.add(lane);
    }

    @Override
    public void wake() {}

    private void runOut() {
        for (int steps = 0; !driven.isEmpty(); steps++) {
            assertThat(steps).as("steps").isLessThan(100);
            Lane lane = driven.remove();
            lane.step();
            if (!lane.tryRelease()) {
                driven.add(lane);
            }
        }
    }

    private CompletableFuture<Void> read() {
        moved.clear();
        Copy copy = new Copy().set(Direction.READ, memory.allocate(LAYOUT), null, handle, null);
        CompletableFuture<Void> transfer = engine.submit(Plan.of(copy), null).completion();
        runOut();
        return transfer;
    }

    private void assertEachByteMovedOnce() {
        moved.sort(Comparator.comparingLong(Moved::from));
        long next = 0;
        for (Moved request : moved) {
            assertThat(request.from()).isEqualTo(next);
            next += request.length();
        }
        assertThat(next).isEqualTo(BYTES);
    }

    @AfterEach
    void closeAll() {
        lanes.forEach(lane -> lane.retire(Failures.nodeClosed()));
        runOut();
        engine.close();
        memory.close();
        environment.close();
    }

    @Test
    void aLargeReadIsSharedByAllCards() {
        assertThat(read()).isCompleted();
        assertEachByteMovedOnce();
        assertThat(moved).map(Moved::card).containsOnly(0, 1, 2);
    }

    @Test
    void anAcceleratorIsReadOnlyOverTheRailsThatEndNearIt() {
        nearTheExport = List.of("nic1", "nic2");
        assertThat(read()).isCompleted();
        assertEachByteMovedOnce();
        assertThat(moved).map(Moved::card).containsOnly(1, 2);
    }

    @Test
    void theShortPartsOfALargeBatchAreSharedEvenlyByAllCards() {
        int partBytes = BYTES / 18;
        LocalTensor all = memory.allocate(LAYOUT);
        List<Copy> copies = IntStream.range(0, 18)
                .mapToObj(part -> new Copy()
                        .set(
                                Direction.READ,
                                LocalTensor.of(all.bytes((long) part * partBytes, partBytes), memory),
                                null,
                                handle.bytes((long) part * partBytes, partBytes),
                                null))
                .toList();

        CompletableFuture<Void> transfer =
                engine.submit(Plan.ofBatch(copies), null).completion();
        runOut();

        assertThat(transfer).isCompleted();
        assertThat(moved.stream().collect(Collectors.groupingBy(Moved::card, Collectors.summingLong(Moved::length))))
                .isEqualTo(Map.of(0, 6L * partBytes, 1, 6L * partBytes, 2, 6L * partBytes));
    }

    @Test
    void eachOwnerOfABatchIsReadOverBothPortsOfABond() {
        rails = new Rails(List.of(new Adapter("bond", 1, Place.UNKNOWN, true, 100)), 2);
        List<Copy> copies = Stream.of(handle, handleAt("owner:2"))
                .map(source -> new Copy().set(Direction.READ, memory.allocate(LAYOUT), null, source, null))
                .toList();

        CompletableFuture<Void> transfer =
                engine.submit(Plan.ofBatch(copies), null).completion();
        runOut();

        assertThat(transfer).isCompleted();
        assertThat(moved)
                .map(Moved::owner, Moved::card)
                .containsOnly(tuple("owner:1", 0), tuple("owner:1", 1), tuple("owner:2", 0), tuple("owner:2", 1));
    }

    @ParameterizedTest
    @ValueSource(ints = {0, 1, 2})
    void theOneCardThatCanRegisterTheMemoryDoesAllTheWork(int card) {
        unableToRegister = List.of((card + 1) % 3, (card + 2) % 3);
        assertThat(read()).isCompleted();
        assertEachByteMovedOnce();
        assertThat(moved).map(Moved::card).containsOnly(card);
    }

    @Test
    void memoryThatNoCardRegistersFailsWithTheirReason() {
        unableToRegister = List.of(0, 1, 2);
        assertThat(read().exceptionNow()).hasMessageContaining("the card is gone");
        assertThat(moved).isEmpty();
    }
}
