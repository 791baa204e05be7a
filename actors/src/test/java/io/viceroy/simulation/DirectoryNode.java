package io.viceroy.simulation;

import static org.assertj.core.api.Assertions.assertThat;

import com.sun.management.ThreadMXBean;
import io.viceroy.internal.directory.DirectoryCommand;
import io.viceroy.internal.directory.DirectoryMachine;
import io.viceroy.internal.protocol.Entry;
import io.viceroy.internal.protocol.Relay;
import java.lang.management.ManagementFactory;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.UUID;

/** Runs the real {@link DirectoryMachine}, counts its work, and checks the graph that its answers form. */
final class DirectoryNode {
    private static final int MAX_CHILDREN = 4;
    private static final ThreadMXBean THREADS = (ThreadMXBean) ManagementFactory.getThreadMXBean();

    /** The directory from one start to the next. */
    final class Run {
        private final DirectoryMachine machine = new DirectoryMachine(
                world.newEnvironment(), command -> world.after(Duration.ZERO, () -> receive(command)), () -> null);

        /** The answers that stand. The directory takes one back by asking its reader to report again. */
        private final Map<UUID, List<UUID>> sources = new HashMap<>();

        private final Map<UUID, Integer> children = new HashMap<>();
        private final Map<UUID, DirectoryCommand.Client> clients = new HashMap<>();

        void receive(DirectoryCommand command) {
            if (run != this) {
                return;
            }
            messages++;
            long before = THREADS.getCurrentThreadAllocatedBytes();
            machine.receive(command);
            allocatedBytes += THREADS.getCurrentThreadAllocatedBytes() - before;
            switch (command) {
                case DirectoryCommand.Report(var client, Entry entry, var reply) -> {
                    clients.put(entry.id(), client);
                    answered(
                            entry.id(),
                            reply.resultNow().stream().map(Relay::id).toList());
                }
                case DirectoryCommand.Withdraw withdraw -> forget(withdraw.entry());
                case DirectoryCommand.Leave(var client) ->
                    clients.forEach((entry, filer) -> {
                        if (filer.equals(client)) {
                            forget(entry);
                        }
                    });
                default -> {}
            }
        }

        void noteRecheck(UUID entry) {
            messages++;
            forget(entry);
        }

        private void forget(UUID entry) {
            sources.getOrDefault(entry, List.of()).forEach(source -> children.merge(source, -1, Integer::sum));
            sources.remove(entry);
        }

        private void answered(UUID entry, List<UUID> named) {
            if (named.equals(sources.get(entry))) {
                return;
            }
            forget(entry);
            sources.put(entry, named);
            for (UUID source : named) {
                world.check(children.merge(source, 1, Integer::sum) <= MAX_CHILDREN, "a relay has at most 4 children");
            }
            Set<UUID> upstream = new HashSet<>();
            for (ArrayDeque<UUID> next = new ArrayDeque<>(named); !next.isEmpty(); ) {
                UUID source = next.remove();
                if (upstream.add(source)) {
                    next.addAll(sources.getOrDefault(source, List.of()));
                }
            }
            world.check(!upstream.contains(entry), "no cycle forms");
        }
    }

    /** The commands that it has taken, and the readers that it has routed anew without being asked. */
    long messages;

    /** Stands for the work that sends no message, as the directory allocates for each member that it routes. */
    long allocatedBytes;

    private final World world;
    private Run run;

    DirectoryNode(World world) {
        this.world = world;
        start();
    }

    /** Returns null while the directory is down. */
    Run run() {
        return run;
    }

    void stop() {
        run = null;
    }

    void start() {
        if (run == null) {
            run = new Run();
        }
    }

    void checkEmpty() {
        assertThat(run.machine)
                .as("the directory after all have left")
                .extracting("sets", "entries", "entriesByClient")
                .containsOnly(Map.of());
    }
}
