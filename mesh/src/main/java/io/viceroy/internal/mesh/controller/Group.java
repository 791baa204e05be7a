package io.viceroy.internal.mesh.controller;

import static io.viceroy.internal.runtime.failure.Failures.misuse;

import io.viceroy.internal.mesh.messaging.MeshSystem;
import io.viceroy.internal.mesh.protocol.MeshProblem;
import io.viceroy.internal.mesh.protocol.Order;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.BiConsumer;
import java.util.function.IntFunction;
import java.util.function.IntPredicate;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The controller's record of one mesh, of processes or of actors. It reports each member's end once. Thread-safe. */
public final class Group {
    private static final Logger log = LoggerFactory.getLogger(Group.class);

    public record Listener(IntPredicate ranks, BiConsumer<Integer, MeshProblem> action) {}

    /** Carries a member's problem to the public API, which turns it into the exception that users see. */
    public static final class MemberException extends RuntimeException {
        private static final long serialVersionUID = 1;

        private final String mesh;
        private final int rank;
        private final transient MeshProblem problem;

        private MemberException(String mesh, int rank, MeshProblem problem) {
            super(problem.about(mesh, rank));
            this.mesh = mesh;
            this.rank = rank;
            this.problem = problem;
        }

        public String mesh() {
            return mesh;
        }

        public int rank() {
            return rank;
        }

        public MeshProblem problem() {
            return problem;
        }
    }

    private static final class Seat {
        /** The numbers of the member's incarnations that last started and last ended. */
        long started;

        long ended;

        @Nullable
        MeshProblem end;

        /** A member that is stopping cannot be spawned again, and the end of a stopped member is not a failure. */
        boolean stopping;

        boolean stopped;
    }

    private final UUID id = UUID.randomUUID();
    private final String name;
    private final List<Seat> seats = new ArrayList<>();
    private final AtomicBoolean isChanging = new AtomicBoolean();
    private final List<Listener> listeners = new ArrayList<>();
    private volatile List<Integer> processes;
    private volatile Order.@Nullable Recipe recipe;
    private @Nullable Rendezvous rendezvous;

    /** @param recipe null for a mesh of processes */
    Group(String name, List<Integer> processes, Order.@Nullable Recipe recipe) {
        this.name = name;
        this.processes = processes;
        this.recipe = recipe;
        processes.forEach(_ -> seats.add(new Seat()));
    }

    public UUID id() {
        return id;
    }

    public String name() {
        return name;
    }

    public int size() {
        return processes.size();
    }

    public List<Integer> processes() {
        return processes;
    }

    public int process(int rank) {
        return processes.get(rank);
    }

    /** Returns -1 if this mesh has no member in that process. */
    int rankIn(int process) {
        return processes.indexOf(process);
    }

    Order.@Nullable Recipe recipe() {
        return recipe;
    }

    /** Only a mesh of Python actors has one. */
    synchronized Rendezvous rendezvous(MeshSystem meshSystem, IntFunction<String> hostOfProcess) {
        if (rendezvous == null) {
            rendezvous = new Rendezvous(this, meshSystem, hostOfProcess);
        }
        return rendezvous;
    }

    /** Fails if the mesh is being resized or restarted, or has been restarted, as two restarts would leave two meshes. */
    void beginChange(List<Integer> asKnown) {
        if (!isChanging.compareAndSet(false, true)) {
            throw new ViceroyException(Kind.CLOSED, "another thread is restarting or resizing the mesh");
        }
        if (!processes.equals(asKnown)) {
            endChange();
            throw misuse("only a whole mesh, in its latest size, can be restarted or resized, and this is not all of "
                    + name);
        }
    }

    void endChange() {
        isChanging.set(false);
    }

    /** @param incarnation a new member's number is higher, and that of any earlier member of its rank is not */
    synchronized void resize(List<Integer> newProcesses, Order.@Nullable Recipe newRecipe, long incarnation) {
        seats.subList(Math.min(size(), newProcesses.size()), size()).clear();
        while (seats.size() < newProcesses.size()) {
            seats.add(new Seat());
            seats.getLast().ended = incarnation;
        }
        processes = List.copyOf(newProcesses);
        recipe = newRecipe;
    }

    synchronized boolean isRunningIn(int process) {
        Seat seat = rankIn(process) < 0 ? null : seats.get(rankIn(process));
        return seat != null && seat.started > seat.ended && !seat.stopping && !seat.stopped;
    }

    /** Puts a new incarnation in the place of one that still runs. */
    synchronized void handOver(int process, long incarnation) {
        int rank = rankIn(process);
        if (rank >= 0) {
            started(rank, incarnation);
        }
    }

    MemberException failure(int rank, MeshProblem problem) {
        return new MemberException(name, rank, problem);
    }

    public synchronized void listen(Listener listener) {
        listeners.add(listener);
        for (int rank = 0; rank < size(); rank++) {
            Seat seat = seats.get(rank);
            if (seat.end != null && seat.ended >= seat.started) {
                tell(listener, rank, seat.end);
            }
        }
    }

    synchronized void started(int rank, long incarnation) {
        if (rank < size()) {
            seats.get(rank).started = incarnation;
        }
    }

    synchronized void ended(int rank, long incarnation, MeshProblem problem) {
        Seat seat = rank < size() ? seats.get(rank) : null;
        if (seat == null || incarnation <= seat.ended || seat.stopped) {
            return;
        }
        seat.ended = incarnation;
        seat.end = problem.fault() == MeshProblem.Fault.NONE ? null : problem;
        if (seat.end != null) {
            // The mesh of processes logs the loss of one, for all the actors in it.
            if (recipe == null || problem.fault() != MeshProblem.Fault.PROCESS) {
                log.warn("Lost {}", problem.about(name, rank));
            }
            listeners.forEach(listener -> tell(listener, rank, problem));
        }
    }

    synchronized void lost(int process, MeshProblem problem) {
        int rank = rankIn(process);
        if (rank >= 0) {
            ended(rank, seats.get(rank).started, problem);
        }
    }

    synchronized void beginToStop(Set<Integer> stopping) {
        for (int rank = 0; rank < size(); rank++) {
            seats.get(rank).stopping |= stopping.contains(process(rank));
        }
    }

    /** Marks the members in these processes as ended for good, and returns whether all now are. */
    synchronized boolean stop(Set<Integer> stopped) {
        for (int rank = 0; rank < size(); rank++) {
            seats.get(rank).stopped |= stopped.contains(process(rank));
        }
        return seats.stream().allMatch(seat -> seat.stopped);
    }

    synchronized void checkNotStopped(int rank) {
        if (rank >= size()) {
            throw misuse("rank %d of %s is not in this mesh".formatted(rank, name));
        }
        if (seats.get(rank).stopping || seats.get(rank).stopped) {
            throw failure(rank, MeshProblem.of(Kind.CLOSED, "it was stopped"));
        }
    }

    private static void tell(Listener listener, int rank, MeshProblem problem) {
        if (listener.ranks.test(rank)) {
            Thread.startVirtualThread(() -> listener.action.accept(rank, problem));
        }
    }
}
