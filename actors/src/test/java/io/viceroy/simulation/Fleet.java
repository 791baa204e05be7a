package io.viceroy.simulation;

import io.viceroy.internal.protocol.Relay;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.UUID;
import java.util.stream.Stream;

/** A trainer, a directory and many readers of one {@link Model}, and what may befall them. */
final class Fleet {
    final World world;
    final Model model;
    final Trainer trainer;
    final DirectoryNode directory;
    final List<FleetReader> readers = new ArrayList<>();

    /** The readers that live and have yet to get a version. */
    final Set<FleetReader> busy = new LinkedHashSet<>();

    final Set<ModelFeed> openFeeds = new HashSet<>();
    private final Map<UUID, FleetReader> bySync = new HashMap<>();
    private long ids;
    private int pendingSteps;

    Fleet(World world, Model model, int ranks) {
        this.world = world;
        this.model = model;
        directory = new DirectoryNode(world);
        trainer = new Trainer(Stream.generate(() -> new Trainer.Rank(newId(), new Task(world, newHost(), false)))
                .limit(ranks)
                .toList());
    }

    private UUID newId() {
        return new UUID(0, ++ids);
    }

    Host newHost() {
        return new Host(newId());
    }

    UUID newSyncOf(FleetReader reader) {
        UUID id = newId();
        bySync.put(id, reader);
        return id;
    }

    FleetReader ownerOf(Relay relay) {
        return bySync.get(relay.id());
    }

    FleetReader join(Duration delay, Task task, int layout, boolean relays) {
        FleetReader reader = new FleetReader(this, task, layout, relays);
        readers.add(reader);
        after(delay, () -> task.run(reader::syncNewest));
        return reader;
    }

    /** Plans a step for which {@link #run} waits. */
    void after(Duration delay, Runnable step) {
        pendingSteps++;
        world.after(delay, () -> {
            pendingSteps--;
            step.run();
        });
    }

    void restartDirectory(Duration downtime) {
        world.count("directory restart");
        directory.stop();
        readers.forEach(reader -> reader.directory.cut());
        after(downtime, directory::start);
    }

    /** Runs until every reader has a version, is dead or is frozen for good, and then lets all leave. */
    void run() {
        world.runUntil(() -> pendingSteps == 0 && areAllBusyFrozen(), "every live reader ends");
        if (!world.violations.isEmpty()) {
            return;
        }
        for (FleetReader reader : readers) {
            if (reader.task.isFrozen()) {
                reader.die();
            } else {
                reader.leaveDirectory();
            }
        }
        world.runOut();
        world.check(openFeeds.stream().noneMatch(ModelFeed::isOfALiveReader), "every feed is closed");
        directory.checkEmpty();
    }

    private boolean areAllBusyFrozen() {
        for (FleetReader reader : busy) {
            if (!reader.task.isFrozen()) {
                return false;
            }
        }
        return true;
    }
}
