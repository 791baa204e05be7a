package io.viceroy.simulation;

import io.viceroy.internal.directory.Feed;
import io.viceroy.internal.directory.Fill;
import io.viceroy.internal.directory.SourceLost;
import io.viceroy.internal.protocol.Relay;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.time.Duration;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.function.BiConsumer;
import java.util.function.IntSupplier;
import java.util.stream.IntStream;

/** A feed over modelled memory. It plans and fails as the real one does. */
final class ModelFeed implements Feed {
    private final Fleet fleet;
    private final Sync sync;
    private final List<Relay> relays = new ArrayList<>();
    private final Map<UUID, Connection> connections = new LinkedHashMap<>();
    private final Map<UUID, Task> sources = new LinkedHashMap<>();
    private final Set<UUID> uncheckedPublishers = new LinkedHashSet<>();
    private boolean isClosed;

    private ModelFeed(Fleet fleet, Sync sync, List<Relay> offered) {
        this.fleet = fleet;
        this.sync = sync;
        int lacking = sync.reader.layout;
        for (Relay relay : offered) {
            if ((lacking & Model.layoutOf(relay)) != 0) {
                lacking &= ~Model.layoutOf(relay);
                relays.add(relay);
                sources.put(relay.id(), fleet.ownerOf(relay).task);
            }
        }
        if (lacking != 0) {
            fleet.trainer.ranks.forEach(rank -> sources.put(rank.id(), rank.task()));
        }
        sources.forEach((id, source) -> connections.put(
                id, new Connection(fleet.world, sync.reader.task, source, id, fleet.model.blockBytes())));
    }

    static CompletableFuture<Feed> open(
            Fleet fleet, Sync sync, List<Relay> offered, Map<UUID, ViceroyException> lost, Duration patience) {
        ModelFeed feed = new ModelFeed(fleet, sync, offered);
        for (UUID id : feed.sources.keySet()) {
            // A publisher that was only late is tried again, as nobody else has its blocks.
            if (lost.containsKey(id) && lost.get(id).kind() != Kind.TIMEOUT) {
                return CompletableFuture.failedFuture(lost.get(id));
            }
        }
        CompletableFuture<Feed> opened = new CompletableFuture<>();
        Set<UUID> unreached = new LinkedHashSet<>(feed.sources.keySet());
        BiConsumer<UUID, Kind> fail = (id, kind) ->
                opened.completeExceptionally(SourceLost.blame(id, new ViceroyException(kind, "simulated")));
        feed.sources.forEach((id, source) -> fleet.world.after(fleet.world.transit(), () -> {
            Runnable greet = () -> {
                if (source.isDead()) {
                    fail.accept(id, Kind.PEER_LOST);
                } else if (feed.hasMovedOn(id)) {
                    fail.accept(id, Kind.OVERTAKEN);
                } else if (unreached.remove(id) && unreached.isEmpty() && !opened.isDone()) {
                    fleet.openFeeds.add(feed);
                    opened.complete(feed);
                }
            };
            // A greeting needs the source's process, whatever the transport.
            if (source.isFrozen()) {
                source.afterFreeze(greet);
            } else {
                greet.run();
            }
        }));
        fleet.world.after(patience, () -> unreached.forEach(id -> fail.accept(id, Kind.TIMEOUT)));
        return opened;
    }

    private boolean hasMovedOn(UUID source) {
        return relays.stream()
                .filter(relay -> relay.id().equals(source))
                .map(relay -> fleet.ownerOf(relay).stamp != relay.stamp())
                .findAny()
                .orElseGet(() -> fleet.trainer.inSlotOf(sync.version) != sync.version);
    }

    private Optional<Relay> relayOf(int block) {
        return relays.stream()
                .filter(relay -> Model.holds(Model.layoutOf(relay), block))
                .findFirst();
    }

    @Override
    public List<Relay> relays() {
        return relays;
    }

    @Override
    public List<Read> read(int from, int to, Duration patience) {
        fleet.world.check(!isClosed, "a closed feed is not read");
        Map<UUID, IntStream.Builder> plan = new LinkedHashMap<>();
        fleet.model
                .between(sync.reader.layout, from, to)
                .forEach(block -> plan.computeIfAbsent(
                                relayOf(block)
                                        .map(Relay::id)
                                        .orElse(fleet.trainer.rankOf(block).id()),
                                _ -> IntStream.builder())
                        .add(block));
        List<Read> reads = new ArrayList<>();
        plan.forEach((source, blocks) -> {
            Connection.Read<?> read = connections.get(source).read(blocks.build(), patience, blocks());
            reads.add(new Read(read.end.thenRun(() -> noteRead(source)), () -> read.abort(Kind.CANCELLED)));
        });
        return reads;
    }

    private void noteRead(UUID source) {
        if (relays.stream().noneMatch(relay -> relay.id().equals(source))) {
            uncheckedPublishers.add(source);
        }
    }

    private Connection.Payload<Boolean> blocks() {
        return new Connection.Payload<>() {
            @Override
            public Runnable take(int block) {
                long tag = relayOf(block)
                        .map(relay -> fleet.ownerOf(relay).tags[block])
                        .orElse(fleet.trainer.inSlotOf(sync.version));
                return () -> sync.land(block, tag);
            }

            @Override
            public Boolean conclude() {
                return true;
            }
        };
    }

    @Override
    public CompletableFuture<Integer> check(Duration patience) {
        fleet.world.check(!isClosed, "a closed feed is not checked");
        CompletableFuture<Integer> lowest = CompletableFuture.completedFuture(Fill.FULL);
        for (Relay relay : relays) {
            lowest = lowest.thenCombine(
                    readStamp(relay.id(), "relay", () -> fleet.ownerOf(relay).mark, patience), Math::min);
        }
        for (UUID publisher : uncheckedPublishers) {
            lowest = lowest.thenCombine(readStamp(publisher, "publisher", () -> Fill.FULL, patience), Math::min);
        }
        uncheckedPublishers.clear();
        return lowest;
    }

    private CompletableFuture<Integer> readStamp(UUID source, String role, IntSupplier mark, Duration patience) {
        Connection.Payload<Integer> stamp = new Connection.Payload<>() {
            @Override
            public Runnable take(int block) {
                throw new AssertionError("a stamp has no blocks");
            }

            @Override
            public Integer conclude() {
                if (hasMovedOn(source)) {
                    throw overtaken(role);
                }
                return mark.getAsInt();
            }
        };
        return connections.get(source).read(IntStream.empty(), patience, stamp).end;
    }

    private ViceroyException overtaken(String source) {
        fleet.world.count(source + " moved on");
        return new ViceroyException(Kind.OVERTAKEN, "simulated");
    }

    boolean isOfALiveReader() {
        return !sync.reader.task.isDead();
    }

    @Override
    public void close() {
        isClosed = true;
        fleet.openFeeds.remove(this);
    }
}
