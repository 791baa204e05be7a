package io.viceroy.simulation;

import io.viceroy.internal.memory.LocalTensor;
import io.viceroy.internal.memory.region.Region;
import io.viceroy.internal.runtime.actor.Mailbox;
import io.viceroy.internal.runtime.concurrent.Futures;
import io.viceroy.internal.version.DeltaSupply;
import io.viceroy.internal.version.VersionCommand;
import io.viceroy.internal.version.VersionedSet;
import io.viceroy.wire.Access;
import io.viceroy.wire.DType;
import io.viceroy.wire.Layout;
import io.viceroy.wire.RemoteTensor;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;
import java.util.stream.Stream;

/** Publishes versions of two longs through the real exports actor. Both are the version's number, and are written apart. */
final class Publisher {
    private static final Duration SLACK = Duration.ofMillis(1);

    final VersionedSet set;
    private final World world;
    private final Owner owner;
    private final Mailbox<VersionCommand> actor;
    private final List<LocalTensor> slots;
    private final Duration patience;

    Publisher(World world, Owner owner, Map<Region, Fabric.Words> words) {
        this.world = world;
        this.owner = owner;
        actor = owner.exporter.versions();
        patience = world.pick(3) == 0 ? Duration.ZERO : world.upTo(40);
        slots = Stream.generate(() -> longs(2, words)).limit(1 + world.pick(3)).toList();
        LocalTensor stamps = longs(slots.size(), words);
        set = new VersionedSet(
                "weights",
                export(stamps),
                stamps,
                slots.stream().map(this::export).toList(),
                List.of());
        actor.tell(new VersionCommand.Add(set, DeltaSupply.NONE, new CompletableFuture<>()));
    }

    private LocalTensor longs(int count, Map<Region, Fabric.Words> words) {
        long[] values = new long[count];
        LocalTensor tensor = owner.memory.wrap(MemorySegment.ofArray(values), Layout.of(DType.I64, count));
        words.put(tensor.region(), new Fabric.Words() {
            @Override
            public long read(long offset) {
                return values[(int) (offset / Long.BYTES)];
            }

            @Override
            public void write(long value) {
                world.check(false, "nobody writes to a version");
            }
        });
        return tensor;
    }

    private RemoteTensor export(LocalTensor tensor) {
        return owner.exporter.export(Owner.ADDRESS, null, tensor, Access.READ).handle();
    }

    /** Publishes the numbers in turn. Now and then it abandons a half-written draft. */
    void publish(long number, long last, Runnable then) {
        if (number > last) {
            then.run();
            return;
        }
        long dueNanos = world.nanoTime() + patience.plus(SLACK).toNanos();
        Runnable next = () -> world.after(world.upTo(30), () -> publish(number + 1, last, then));
        Futures.onEnd(
                actor.<Integer>ask(reply -> new VersionCommand.Begin(set, number, patience, null, reply)),
                (slot, failure) -> {
                    world.check(failure == null, "a publisher always gets a slot: " + failure);
                    world.check(world.nanoTime() <= dueNanos, "no reader holds a publisher up beyond its patience");
                    slots.get(slot).setLong(number, 0);
                    world.after(world.upTo(8), () -> {
                        if (world.pick(6) == 0) {
                            actor.tell(new VersionCommand.Abandon(set));
                        } else {
                            slots.get(slot).setLong(number, 1);
                            actor.tell(new VersionCommand.Commit(set, slot, number, false, new CompletableFuture<>()));
                        }
                        next.run();
                    });
                });
    }

    /** Checks that the readers of a link that has ended hold no slot any more. */
    void checkUnpinned(long number) {
        for (int turn = 0; turn <= slots.size(); turn++) {
            long next = number + turn;
            CompletableFuture<Integer> slot =
                    actor.ask(reply -> new VersionCommand.Begin(set, next, Duration.ofDays(1), Duration.ZERO, reply));
            world.runOut();
            world.check(slot.state() == Future.State.SUCCESS, "a lost link leaves no pin");
            actor.tell(new VersionCommand.Commit(set, slot.resultNow(), next, false, new CompletableFuture<>()));
        }
    }
}
