package io.viceroy.simulation;

import io.viceroy.internal.directory.Feed;
import io.viceroy.internal.directory.Fill;
import io.viceroy.internal.directory.Reporter;
import io.viceroy.internal.protocol.Entry;
import io.viceroy.internal.protocol.Relay;
import io.viceroy.internal.protocol.VersionId;
import io.viceroy.wire.Access;
import io.viceroy.wire.DType;
import io.viceroy.wire.Layout;
import io.viceroy.wire.RemoteTensor;
import io.viceroy.wire.ViceroyException;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;

/** One try of a {@link FleetReader} to get one version, by the real {@link Fill} and {@link Reporter}. */
final class Sync implements Fill.Reader, Reporter.Listener {
    private static final RemoteTensor HANDLE = new RemoteTensor(
            "127.0.0.1:1", new UUID(0, 0), new UUID(0, 0), null, 8, Access.READ, Layout.of(DType.I64, 1));

    final FleetReader reader;
    final long version;
    final Reporter reporter;
    final Fill fill;
    private final Fleet fleet;
    private final UUID id;
    private final Relay relay;
    private final ArrayDeque<Fill.Event> events = new ArrayDeque<>();
    private Fill.Status status = new Fill.Status(Entry.Progress.STARTING, List.of(), List.of());

    Sync(Fleet fleet, FleetReader reader, long version, int filled) {
        this.fleet = fleet;
        this.reader = reader;
        this.version = version;
        id = fleet.newSyncOf(reader);
        relay = reader.relays ? new Relay(id, Model.idOf(reader.layout), HANDLE, reader.stamp, HANDLE, 1, null) : null;
        reporter = new Reporter(reader.environment, reader.directory, this::entry, this);
        fill = new Fill(reader.environment, this::tell, this, reader.pace, fleet.model.blockBytes(), filled);
        raiseMark(filled);
    }

    void tell(Fill.Event event) {
        events.add(event);
        if (events.size() == 1) {
            reader.task.run(this::deliver);
        }
    }

    private void deliver() {
        for (; !events.isEmpty(); events.remove()) {
            if (!fill.isOver()) {
                fill.receive(events.element());
            }
        }
    }

    private Entry entry() {
        return new Entry.Reader(
                id,
                "policy",
                new VersionId(new UUID(0, 0), version, fleet.model.blockBytes()),
                0,
                reader.task.host.id,
                Model.idOf(reader.layout),
                relay,
                status.progress(),
                status.unused(),
                status.lost());
    }

    void land(int block, long tag) {
        fleet.world.check(!fill.isOver(), "nothing lands after a fill has ended");
        if (tag != version) {
            fleet.world.count("wrong block landed");
            fleet.world.check(
                    fleet.model.between(reader.layout, 0, reader.mark).noneMatch(below -> below == block),
                    "no wrong block lands below a fill mark");
        }
        reader.tags[block] = tag;
    }

    void checkHolds(int from, int to, String promise) {
        fleet.world.check(
                fleet.model.between(reader.layout, from, to).allMatch(block -> reader.tags[block] == version), promise);
    }

    @Override
    public CompletableFuture<Feed> open(List<Relay> relays, Map<UUID, ViceroyException> lost, Duration patience) {
        return ModelFeed.open(fleet, this, relays, lost, patience);
    }

    @Override
    public int stretchEnd(int from, long bytes) {
        return fleet.model.stretchEnd(reader.layout, from, bytes);
    }

    @Override
    public void raiseMark(int mark) {
        checkHolds(reader.mark, mark, "a fill mark passes no wrong block");
        reader.mark = mark;
    }

    @Override
    public void report(Fill.Status latest) {
        status = latest;
        CompletableFuture<Boolean> _ = reporter.refresh();
    }

    @Override
    public void answered(List<Relay> sources) {
        reader.task.after(Duration.ZERO, () -> tell(new Fill.Advised(sources)));
    }

    @Override
    public void failed(ViceroyException cause) {
        reader.task.after(Duration.ZERO, () -> tell(new Fill.Unadvised()));
    }
}
