package io.viceroy.simulation;

import java.time.Duration;
import java.util.List;

/** A {@link Fleet} whose shape and faults a seed decides. */
final class FleetSchedule {
    private static final int[] LAYOUTS = {Model.WHOLE, 0b0011, 0b0110, 0b1100, 0b0111};

    /** Faults strike within this while, which is about as long as the readers are busy. */
    private static final long SPAN_MILLIS = 1500;

    private final World world;
    private final Fleet fleet;
    private final boolean isOvertaken;
    private final int layouts;
    private final int leafPercent;

    FleetSchedule(long seed, int readers) {
        world = new World(seed);
        fleet = new Fleet(world, new Model(64, readers > 100 ? 64 << 10 : 1 << 20), 1 + world.pick(3));
        isOvertaken = seed % 2 == 0;
        layouts = 1 + world.pick(LAYOUTS.length);
        leafPercent = 10 * world.pick(3);
        int perHost = 1 + world.pick(8);
        int joinMillis = world.pick(2) == 0 ? 20 : 1000;
        while (fleet.readers.size() < readers) {
            Host host = newHost();
            for (int left = 1 + world.pick(perHost); left > 0 && fleet.readers.size() < readers; left--) {
                join(world.upTo(joinMillis), host);
            }
        }
    }

    private Host newHost() {
        Host host = fleet.newHost();
        if (world.pick(30) == 0) {
            world.count("slow link");
            host.in.bytesPerSecond /= 10;
            host.out.bytesPerSecond /= world.pick(2) == 0 ? 10 : 1;
        }
        return host;
    }

    private void join(Duration delay, Host host) {
        Task task = new Task(world, host, world.pick(2) == 0);
        fleet.join(delay, task, LAYOUTS[world.pick(layouts)], world.pick(100) >= leafPercent);
    }

    World run() {
        sometimes(2 + fleet.readers.size() / 4, this::strikeReader);
        sometimes(2, this::freezeHost);
        sometimes(2, () -> fleet.restartDirectory(world.upTo(2000)));
        sometimes(1, this::stallRank);
        for (int left = isOvertaken ? 2 + world.pick(5) : 0; left > 0; left--) {
            fleet.after(world.upTo(SPAN_MILLIS), this::commit);
        }
        fleet.after(Duration.ofMillis(2 * SPAN_MILLIS), world::heal);
        fleet.run();
        return world;
    }

    private void sometimes(int most, Runnable fault) {
        for (int left = world.pick(most + 1); left > 0; left--) {
            fleet.after(world.upTo(SPAN_MILLIS), fault);
        }
    }

    private FleetReader anyReader() {
        return fleet.readers.get(world.pick(fleet.readers.size()));
    }

    private void strikeReader() {
        FleetReader reader = anyReader();
        switch (world.pick(5)) {
            case 0 -> {
                world.count("death");
                reader.die();
            }
            case 1 -> {
                world.count("restart");
                reader.die();
                join(world.upTo(300), reader.task.host);
            }
            case 2 -> {
                world.count("cut");
                reader.directory.cut();
            }
            case 3 -> reader.interrupt();
            default -> freeze(List.of(reader.task));
        }
    }

    private void freezeHost() {
        world.count("frozen host");
        Host host = anyReader().task.host;
        freeze(fleet.readers.stream()
                .map(reader -> reader.task)
                .filter(task -> task.host == host)
                .toList());
    }

    private void freeze(List<Task> tasks) {
        tasks.forEach(Task::freeze);
        if (world.pick(2) == 0) {
            thawLater(tasks);
        }
    }

    private void stallRank() {
        Task rank = fleet.trainer.rankOf(world.pick(fleet.model.blocks())).task();
        rank.freeze();
        thawLater(List.of(rank));
    }

    private void thawLater(List<Task> tasks) {
        fleet.after(world.upTo(2500), () -> tasks.forEach(Task::thaw));
    }

    /** Commits a version, for which some readers give up the one that they relay. */
    private void commit() {
        fleet.trainer.commit();
        for (FleetReader reader : fleet.readers) {
            if (world.pick(2) == 0) {
                fleet.after(world.upTo(1000), () -> reader.task.run(reader::syncNewest));
            }
        }
    }
}
