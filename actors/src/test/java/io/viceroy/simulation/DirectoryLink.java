package io.viceroy.simulation;

import io.viceroy.internal.directory.Directory;
import io.viceroy.internal.directory.DirectoryCommand;
import io.viceroy.internal.protocol.Entry;
import io.viceroy.internal.protocol.Relay;
import io.viceroy.internal.runtime.concurrent.Futures;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;

/** A reader's way to the directory. It dials again after a cut, and its messages come late but in order. */
final class DirectoryLink implements Directory {
    private final class Session implements DirectoryCommand.Client {
        final DirectoryNode.Run run = node.run();
        final Map<UUID, Runnable> rechecks = new LinkedHashMap<>();
        final ArrayDeque<CompletableFuture<List<Relay>>> unanswered = new ArrayDeque<>();
        private long lastUpNanos;
        private long lastDownNanos;

        void up(DirectoryCommand command) {
            lastUpNanos = arrivalAfter(lastUpNanos);
            world.after(Duration.ofNanos(lastUpNanos - world.nanoTime()), () -> run.receive(command));
        }

        void down(Runnable arrival) {
            lastDownNanos = arrivalAfter(lastDownNanos);
            task.after(Duration.ofNanos(lastDownNanos - world.nanoTime()), () -> {
                if (session == this) {
                    arrival.run();
                }
            });
        }

        private long arrivalAfter(long lastNanos) {
            return Math.max(lastNanos, world.nanoTime() + world.transit().toNanos());
        }

        @Override
        public boolean maySupply() {
            return true;
        }

        @Override
        public void recheck(UUID entry) {
            run.noteRecheck(entry);
            down(() -> rechecks.getOrDefault(entry, () -> {}).run());
        }
    }

    private final World world;
    private final DirectoryNode node;
    private final Task task;
    private Session session;

    DirectoryLink(World world, DirectoryNode node, Task task) {
        this.world = world;
        this.node = node;
        this.task = task;
    }

    @Override
    public CompletableFuture<List<Relay>> report(Entry entry, Runnable recheck) {
        CompletableFuture<List<Relay>> answer = new CompletableFuture<>();
        if (node.run() == null) {
            fail(answer);
            return answer;
        }
        if (session == null) {
            session = new Session();
        }
        Session used = session;
        used.rechecks.put(entry.id(), recheck);
        used.unanswered.add(answer);
        CompletableFuture<List<Relay>> reply = new CompletableFuture<>();
        Futures.onEnd(reply, (sources, refusal) -> {
            world.check(refusal == null, "the directory refuses no report");
            used.down(() -> used.unanswered.remove().complete(sources));
        });
        used.up(new DirectoryCommand.Report(used, entry, reply));
        return answer;
    }

    @Override
    public void withdraw(UUID entry) {
        if (session != null && session.rechecks.remove(entry) != null) {
            session.up(new DirectoryCommand.Withdraw(session, entry, new CompletableFuture<>()));
        }
    }

    void cut() {
        Session ended = session;
        if (ended != null) {
            session = null;
            ended.up(new DirectoryCommand.Leave(ended));
            ended.unanswered.forEach(this::fail);
            List.copyOf(ended.rechecks.values()).forEach(recheck -> task.after(world.latency(), recheck));
        }
    }

    private void fail(CompletableFuture<?> answer) {
        task.after(
                world.latency(), () -> answer.completeExceptionally(new ViceroyException(Kind.PEER_LOST, "simulated")));
    }
}
