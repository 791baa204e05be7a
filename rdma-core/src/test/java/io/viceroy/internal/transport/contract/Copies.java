package io.viceroy.internal.transport.contract;

import static io.viceroy.internal.transport.contract.Bytes.grid;
import static io.viceroy.internal.transport.contract.Bytes.rows;
import static io.viceroy.internal.transport.contract.Bytes.run;
import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import io.viceroy.internal.memory.geometry.Pieces;
import io.viceroy.internal.memory.region.Region;
import io.viceroy.internal.transport.Ability;
import io.viceroy.internal.transport.Channel;
import io.viceroy.internal.transport.Direction;
import io.viceroy.internal.transport.Domain;
import io.viceroy.internal.transport.Outcome;
import io.viceroy.internal.transport.RemoteRegion;
import io.viceroy.wire.Access;
import io.viceroy.wire.ViceroyException;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** The right bytes arrive in the right places, and no others change. */
public interface Copies {
    Rig rig();

    boolean hasRoomForHugeRegion();

    @ParameterizedTest
    @EnumSource
    default void movesEverySmallSizeAndThoseAroundEachPowerOfTwo(Direction direction) throws IOException {
        Link link = rig().connect();
        long largest = link.driver().channel().limits().requestBytes();
        for (long power = 128; power <= largest; power *= 2) {
            Buffer buffer = rig().buffer(power + 16);
            Exposed exposed = rig().expose(power + 1, Access.READ_WRITE);
            for (long size = power == 128 ? 1 : power - 1; size <= power + 1; size++) {
                Bytes.scramble(buffer.memory());
                rig().assertCopies(link, direction, buffer, run(size % 9, size), exposed, run(0, size), largest);
            }
        }
    }

    @ParameterizedTest
    @EnumSource
    default void movesMoreThanAWindowInTheLargestRequests(Direction direction) throws IOException {
        Link link = rig().connect();
        Channel.Limits limits = link.driver().channel().limits();
        assertThat(limits.requestBytes()).isBetween(1L, limits.windowBytes());
        rig().assertCopies(link, direction, rig().expose(limits.windowBytes() + 1, Access.READ_WRITE));
    }

    /** Each shape holds 2,880 bytes. Requests of 1,001 bytes begin and end inside pieces. */
    @ParameterizedTest
    @EnumSource
    default void movesEveryShapeToEveryOther(Direction direction) throws IOException {
        List<Pieces> shapes = List.of(
                run(7, 2880),
                grid(3, 96, 30, 131),
                grid(1, 24, 4, 30, 5, 200, 6, 1100),
                grid(7000, 120, 24, -150),
                grid(500, 60, 6, -80, 8, 700),
                rows(run(0, 288), 288, 20, 3, 4, 5, 11, 0, 9, 8, 26, 27),
                rows(grid(5, 40, 12, 50), 640, 7, 1, 2, 11, 0, 5),
                rows(run(7000, 720), -800, 3, 0, 8, 4));
        Link link = rig().connect();
        Buffer buffer = rig().buffer(8064);
        Exposed exposed = rig().expose(8064, Access.READ_WRITE);
        for (Pieces local : shapes) {
            for (Pieces remote : shapes) {
                for (long mostBytes : new long[] {Long.MAX_VALUE, 1001}) {
                    Bytes.scramble(buffer.memory());
                    rig().assertCopies(link, direction, buffer, local, exposed, remote, mostBytes);
                }
            }
        }
    }

    @ParameterizedTest
    @EnumSource
    default void movesMorePiecesThanARequestHolds(Direction direction) throws IOException {
        Link link = rig().connect();
        long count = link.driver().channel().limits().requestPieces() + 3L;
        Buffer buffer = rig().buffer(4 * count);
        Exposed exposed = rig().expose(4 * count, Access.READ_WRITE);
        long[] backwards =
                LongStream.range(0, count).map(row -> count - 1 - row).toArray();
        for (Pieces scattered : List.of(grid(1, 3, count, 4), rows(run(0, 3), 3, backwards))) {
            Bytes.scramble(buffer.memory());
            rig().assertCopies(link, direction, buffer, run(0, 3 * count), exposed, scattered, Long.MAX_VALUE);
            rig().assertCopies(link, direction, buffer, scattered, exposed, run(0, 3 * count), Long.MAX_VALUE);
        }
    }

    @ParameterizedTest
    @EnumSource
    default void movesLongRowsInRequestsThatBeginInsideThem(Direction direction) throws IOException {
        Pieces local = grid(11, 300_000, 3, 300_017);
        Pieces remote = rows(run(0, 180_000), 180_000, 4, 0, 1, 3, 2);
        Exposed exposed = rig().expose(900_000, Access.READ_WRITE);
        rig().assertCopies(rig().connect(), direction, rig().buffer(1_000_000), local, exposed, remote, 250_007);
    }

    @Test
    default void takesTheSameSourceRowManyTimes() throws IOException {
        Link link = rig().connect();
        Exposed exposed = rig().expose(4096, Access.READ_WRITE);
        for (Pieces repeated : List.of(rows(run(0, 512), 512, 2, 2, 7, 2, 3, 3), grid(9, 512, 6, 0))) {
            Buffer buffer = rig().buffer(4096);
            rig().assertCopies(link, Direction.WRITE, buffer, repeated, exposed, run(0, 3072), Long.MAX_VALUE);
            rig().assertCopies(link, Direction.READ, buffer, run(5, 3072), exposed, repeated, Long.MAX_VALUE);
        }
    }

    @ParameterizedTest
    @EnumSource
    default void reachesTheCallersOwnMemoryWhereItSaysSo(Direction direction) throws IOException {
        Link link = rig().connect();
        Exposed exposed = rig().expose(600_000, Access.READ_WRITE);
        for (MemorySegment memory : callersMemory(600_000)) {
            Region region = rig().client().wrap(direction == Direction.WRITE ? memory.asReadOnly() : memory);
            Domain.Reach reach = rig().client().domain().reach(region);
            if (reach == Domain.Reach.STAGED) {
                continue;
            }
            assertThat(memory.isNative() || reach == Domain.Reach.DIRECT).isTrue();
            Buffer buffer = rig().buffer(region);
            for (Pieces local : List.of(run(3, 8), run(1, 590_000), grid(2, 100, 40, 123))) {
                Bytes.scramble(memory);
                rig().assertCopies(link, direction, buffer, local, exposed, run(1, local.byteSize()), Long.MAX_VALUE);
            }
        }
    }

    @ParameterizedTest
    @EnumSource
    default void exposesTheCallersOwnMemoryOrLeavesItToTheNextTransport(Direction direction) throws IOException {
        Link link = rig().connect();
        for (MemorySegment memory : callersMemory(80_000)) {
            Bytes.scramble(memory);
            try {
                Exposed exposed = rig().expose(rig().owner().wrap(memory), 5, 70_000, Access.READ_WRITE);
                try (RemoteRegion target = link.attach(exposed)) {
                    if (direction == Direction.WRITE && !target.can(Ability.WRITES)) {
                        assertThat(link.driver().run(Part.of(direction, rig().buffer(8), target, 0, 8)))
                                .isEqualTo(Outcome.REFUSED);
                        continue;
                    }
                }
                rig().assertCopies(link, direction, exposed);
            } catch (ViceroyException e) {
                assertThat(e.kind()).isEqualTo(ViceroyException.Kind.REFUSED);
            }
        }
    }

    private static List<MemorySegment> callersMemory(int bytes) {
        return List.of(
                Arena.ofAuto().allocate(bytes),
                MemorySegment.ofArray(new byte[bytes]),
                MemorySegment.ofArray(new float[bytes / Float.BYTES]));
    }

    /** To stay cheap, one region is both sides' memory, and only a few pages of it move. */
    @Test
    default void reachesAcrossTwoAndFourGibibytes() throws IOException {
        assumeTrue(hasRoomForHugeRegion(), "needs over 4 GiB of memory");
        long two = 1L << 31;
        long four = 1L << 32;
        Region region = rig().owner().allocate(four + 65_536);
        MemorySegment memory = region.segment();
        Buffer buffer = rig().buffer(region);
        Link link = rig().connect();
        Driver driver = link.driver();
        RemoteRegion target = link.attach(rig().expose(region, 0, memory.byteSize(), Access.READ_WRITE));
        List<Pieces> places = List.of(
                run(two - 100, 3000),
                run(four - 100, 3000),
                grid(10_000, 1000, 3, two),
                rows(run(20_000, 1000), 4096, four / 4096, 0, two / 4096));
        for (Direction direction : Direction.values()) {
            for (int i = 0; i < places.size(); i++) {
                Pieces local = places.get(i);
                Pieces remote = places.get((i + 1) % places.size());
                MemorySegment sent = MemorySegment.ofArray(new byte[3000]);
                MemorySegment arrived = MemorySegment.ofArray(new byte[3000]);
                Bytes.scramble(sent);
                Bytes.copy(sent, run(0, 3000), memory, direction == Direction.READ ? remote : local);
                assertThat(driver.run(driver.split(direction, buffer, local, target, remote, Long.MAX_VALUE)))
                        .containsOnly(Outcome.DONE);
                Bytes.copy(memory, direction == Direction.READ ? local : remote, arrived, run(0, 3000));
                Bytes.assertSame(direction + " " + i, arrived, sent);
            }
        }
        Buffer small = rig().buffer(3000);
        RemoteRegion far = link.attach(rig().expose(region, four + 1, 3000, Access.READ));
        assertThat(driver.run(Part.of(Direction.READ, small, far, 0, 3000))).isEqualTo(Outcome.DONE);
        Bytes.assertSame("an exposure beyond 4 GiB", small.memory(), memory.asSlice(four + 1, 3000));
    }
}
