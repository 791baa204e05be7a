package io.viceroy.mesh;

import static io.viceroy.internal.runtime.failure.Failures.misuse;

import com.fasterxml.jackson.annotation.JsonFormat;
import io.viceroy.internal.mesh.controller.Group;
import io.viceroy.internal.mesh.protocol.MeshProblem;
import io.viceroy.wire.ViceroyException;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import java.util.UUID;
import java.util.function.Consumer;
import java.util.function.Supplier;
import java.util.stream.IntStream;

/**
 * The members in one view of a mesh, by their ranks in that view.
 *
 * @param whole whether the view held all members when it was made, and so also supervises those that are added later
 */
record MemberList(UUID group, String name, List<Seat> seats, boolean whole) {
    /** @param rank the member's rank in the whole mesh */
    @JsonFormat(shape = JsonFormat.Shape.ARRAY)
    record Seat(int rank, int process) {}

    static MemberList of(Group group) {
        List<Integer> processes = group.processes();
        return new MemberList(
                group.id(),
                group.name(),
                IntStream.range(0, processes.size())
                        .mapToObj(rank -> new Seat(rank, processes.get(rank)))
                        .toList(),
                true);
    }

    MemberList pick(int[] positions) {
        return new MemberList(
                group,
                name,
                Arrays.stream(positions).mapToObj(seats::get).toList(),
                whole && positions.length == seats.size());
    }

    List<Integer> processes() {
        return seats.stream().map(Seat::process).toList();
    }

    private boolean supervises(int rank) {
        return whole ? rank >= 0 : seats.stream().anyMatch(seat -> seat.rank == rank);
    }

    int checkRank(int rank) {
        if (!supervises(rank)) {
            throw misuse("rank %d of %s is not in this mesh".formatted(rank, name));
        }
        return rank;
    }

    Group.Listener listener(Consumer<MemberFailure> listener) {
        Objects.requireNonNull(listener, "listener");
        return new Group.Listener(
                this::supervises, (rank, problem) -> listener.accept(new MemberFailure(name, rank, problem)));
    }

    ViceroyException error(int position, MeshProblem problem) {
        return error(name, seats.get(position).rank, problem);
    }

    static ViceroyException error(String name, int rank, MeshProblem problem) {
        return new ViceroyException(
                problem.kind(),
                problem.about(name, rank),
                problem.fault() == MeshProblem.Fault.NONE ? null : new MemberFailure(name, rank, problem));
    }

    /** Runs one of the controller's jobs, and gives a member's problem the form that users see. */
    static <T> T explaining(Supplier<T> job) {
        try {
            return job.get();
        } catch (Group.MemberException e) {
            throw error(e.mesh(), e.rank(), e.problem());
        }
    }
}
