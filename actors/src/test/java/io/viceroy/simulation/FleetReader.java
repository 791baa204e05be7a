package io.viceroy.simulation;

import io.viceroy.internal.directory.Fill;
import io.viceroy.internal.directory.Pace;
import io.viceroy.internal.runtime.Environment;
import io.viceroy.internal.runtime.concurrent.Futures;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.util.Arrays;

/** A reader whose memory holds, for each block, the version from which it was read. It tries again after a failure. */
final class FleetReader {
    final Task task;
    final int layout;
    final boolean relays;
    final Environment environment;
    final DirectoryLink directory;
    final Pace pace = new Pace();
    final long[] tags;
    long stamp;
    int mark;

    /** How long its syncs have lasted in all. */
    long busyNanos;

    private final Fleet fleet;
    private Sync sync;

    FleetReader(Fleet fleet, Task task, int layout, boolean relays) {
        this.fleet = fleet;
        this.task = task;
        this.layout = layout;
        this.relays = relays;
        environment = new Environment(World.SETTINGS, Runnable::run, Runnable::run, task);
        directory = new DirectoryLink(fleet.world, fleet.directory, task);
        tags = new long[fleet.model.blocks()];
        Arrays.fill(tags, -1);
    }

    /** Overwrites its memory with the newest version, unless it has that or is busy. */
    void syncNewest() {
        long version = fleet.trainer.newest();
        if (sync != null && (!sync.fill.isOver() || (sync.version == version && mark == Fill.FULL))) {
            return;
        }
        int filled = sync != null && sync.version == version ? mark : 0;
        leaveDirectory();
        stamp++;
        mark = 0;
        Sync begun = new Sync(fleet, this, version, filled);
        sync = begun;
        long startNanos = task.nanoTime();
        fleet.busy.add(this);
        Futures.onEnd(begun.fill.ended(), (_, failure) -> {
            busyNanos += task.nanoTime() - startNanos;
            ended(begun, failure);
        });
        begun.tell(new Fill.Start());
    }

    private void ended(Sync ended, Throwable failure) {
        if (failure == null) {
            fleet.world.count("whole version");
            ended.checkHolds(0, Fill.FULL, "a reader that ends well has one version in every block");
            fleet.busy.remove(this);
        } else {
            Kind kind = ((ViceroyException) failure).kind();
            fleet.world.count("sync " + kind);
            fleet.world.check(
                    kind == Kind.CANCELLED || fleet.trainer.inSlotOf(ended.version) != ended.version,
                    "a reader succeeds while the publishers hold its version, but met " + kind);
            task.after(fleet.world.latency(), this::syncNewest);
        }
        if (failure != null || !relays) {
            leaveDirectory();
        }
    }

    void interrupt() {
        if (sync != null) {
            sync.tell(new Fill.Stop(new ViceroyException(Kind.CANCELLED, "simulated")));
        }
    }

    void leaveDirectory() {
        if (sync != null) {
            sync.reporter.close();
        }
    }

    void die() {
        task.die();
        directory.cut();
        fleet.busy.remove(this);
    }
}
