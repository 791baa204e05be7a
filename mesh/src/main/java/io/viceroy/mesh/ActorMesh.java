package io.viceroy.mesh;

import static io.viceroy.internal.runtime.failure.Failures.misuse;

import com.fasterxml.jackson.annotation.JacksonInject;
import com.fasterxml.jackson.annotation.JsonCreator;
import com.fasterxml.jackson.annotation.JsonProperty;
import com.fasterxml.jackson.annotation.OptBoolean;
import io.viceroy.Deadline;
import io.viceroy.internal.mesh.config.MeshConfig;
import io.viceroy.internal.mesh.controller.Group;
import io.viceroy.internal.mesh.controller.MeshOperations;
import io.viceroy.internal.mesh.controller.Timeouts;
import io.viceroy.internal.mesh.messaging.CallOutcomes;
import io.viceroy.internal.mesh.messaging.MeshSystem;
import io.viceroy.internal.mesh.protocol.CallOutcome;
import io.viceroy.internal.mesh.protocol.MeshProblem;
import io.viceroy.internal.mesh.protocol.Order;
import io.viceroy.internal.mesh.protocol.PythonMessage;
import io.viceroy.internal.runtime.concurrent.Futures;
import io.viceroy.wire.ViceroyException;
import java.time.Duration;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.IntFunction;
import java.util.function.Supplier;
import java.util.function.UnaryOperator;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.pekko.actor.typed.ActorRef;
import org.jspecify.annotations.Nullable;

/**
 * A reference to actors that take messages of type {@code M}. It can be sent in a message, and works in every process
 * of its controller. Only the controller can supervise and stop them.
 *
 * <p>A call is given a function that makes the message from the reference to reply to, once for all members. Messages
 * that one thread sends to one member arrive in order, and at most once. A call fails with a {@link ViceroyException} as
 * soon as one member does; the others may still handle it. Stages complete on virtual threads. A {@link Deadline}
 * limits everything but {@link #stop}.
 */
public final class ActorMesh<M> extends Mesh<ActorMesh<M>> {
    /** One member's reply, with its rank in the mesh that was called. */
    public record Reply<R>(int rank, R value) {}

    /** @param reply makes the caller's reply of what a member has sent */
    private record Question(Order order, UnaryOperator<Object> reply) {}

    private final MeshSystem meshSystem;

    @JsonProperty
    private final MemberList members;

    @JsonProperty
    private final Duration timeout;

    @JsonProperty
    private final boolean python;

    @JsonCreator
    ActorMesh(
            @JacksonInject(useInput = OptBoolean.FALSE) MeshSystem meshSystem,
            @JsonProperty(value = "shape", required = true) MeshShape shape,
            @JsonProperty(value = "members", required = true) MemberList members,
            @JsonProperty(value = "timeout", required = true) Duration timeout,
            @JsonProperty("python") boolean python) {
        super(shape);
        this.meshSystem = meshSystem;
        this.members = members;
        this.timeout = timeout;
        this.python = python;
    }

    /** Returns the name under which the actors were spawned. */
    public String name() {
        return members.name();
    }

    /** Returns a view whose calls wait this long, in the place of {@code viceroy.timeout}. */
    public ActorMesh<M> withTimeout(Duration newTimeout) {
        return new ActorMesh<>(
                meshSystem,
                shape(),
                members,
                MeshConfig.checked("a timeout", Objects.requireNonNull(newTimeout, "timeout"), Duration.ofMillis(1)),
                python);
    }

    /** Asks every member, and returns their replies in rank order. */
    public <R> ValueMesh<R> call(Function<ActorRef<R>, ? extends M> request) {
        Question question = question(request);
        return values(question, Futures.await(sendToAll(question.order)));
    }

    /** Starts to {@link #call}, and returns at once. */
    public <R> CompletionStage<ValueMesh<R>> callAsync(Function<ActorRef<R>, ? extends M> request) {
        Question question = question(request);
        return Futures.forUser(sendToAll(question.order)).thenApply(outcomes -> values(question, outcomes));
    }

    /** Asks the member of a mesh of one. */
    public <R> R callOne(Function<ActorRef<R>, ? extends M> request) {
        return alone().<R>call(request).get(0);
    }

    /** Starts to {@link #callOne}, and returns at once. */
    public <R> CompletionStage<R> callOneAsync(Function<ActorRef<R>, ? extends M> request) {
        return alone().<R>callAsync(request).thenApply(replies -> replies.get(0));
    }

    /** Asks every member at once. The stream waits for their replies, and gives them in the order of arrival. */
    public <R> Stream<Reply<R>> stream(Function<ActorRef<R>, ? extends M> request) {
        Question question = question(request);
        CallOutcomes outcomes =
                meshSystem.router().multicast(members.processes(), question.order, Timeouts.forCaller(timeout));
        return IntStream.range(0, size()).mapToObj(_ -> {
            CallOutcome outcome = outcomes.next();
            return new Reply<R>(outcome.position(), value(question, outcome));
        });
    }

    /** Asks one living member: of those with the fewest unanswered calls from this process, the one whose turn it is. */
    public <R> R choose(Function<ActorRef<R>, ? extends M> request) {
        Question question = question(request);
        return value(question, sendToAny(question.order).get());
    }

    /** Starts to {@link #choose}, and returns at once. */
    public <R> CompletionStage<R> chooseAsync(Function<ActorRef<R>, ? extends M> request) {
        Question question = question(request);
        Supplier<CallOutcome> outcome = sendToAny(question.order);
        return CompletableFuture.supplyAsync(() -> value(question, outcome.get()), Thread::startVirtualThread);
    }

    /** Returns once the message is in every member's mailbox, without waiting for them to handle it. */
    public void broadcast(M message) {
        Futures.await(sendToAll(notice(message)));
    }

    /** Starts to {@link #broadcast}, and returns at once. */
    public CompletionStage<Void> broadcastAsync(M message) {
        return Futures.forUser(sendToAll(notice(message))).thenAccept(_ -> {});
    }

    /**
     * Calls the listener once for each failure among these members, on a virtual thread. That includes earlier failures
     * of members that have not been respawned.
     * An actor that stops itself has not failed.
     */
    public void onFailure(Consumer<MemberFailure> listener) {
        MeshOperations.of(meshSystem).group(members.group()).listen(members.listener(listener));
    }

    /**
     * Starts a member that has ended again, with its first arguments, after replacing its process if that died. Every
     * copy of this reference then reaches the new actor.
     *
     * @param rank as a {@link MemberFailure} gives it
     */
    public void respawn(int rank) {
        MemberList.explaining(() -> MeshOperations.of(meshSystem).respawn(members.group(), members.checkRank(rank)));
    }

    /**
     * Stops all members, replaces the processes that have died, and returns a new mesh of actors with the same first
     * arguments. This suits actors that depend on each other, such as the ranks of a process group: none of the new ones gets
     * a message that was meant for the old. This mesh and its copies stay closed, and its listeners are not carried over. If
     * the restart fails, it can be tried again.
     */
    public ActorMesh<M> restart() {
        return whole(
                shape(),
                () -> MeshOperations.of(meshSystem).restartActors(members.group(), members.processes(), timeout));
    }

    /**
     * Follows a {@link ProcessMesh#resize}, and returns this mesh in the shape of the given processes. It spawns the new ranks
     * with the first arguments, or stops the highest. The other actors go on undisturbed, and their {@link Member} keeps the
     * shape that they were spawned in. Listeners of the whole mesh also hear of the new ranks.
     */
    public ActorMesh<M> resize(ProcessMesh processes) {
        MeshShape newShape = Objects.requireNonNull(processes, "processes").shape();
        MeshOperations operations = MeshOperations.of(meshSystem);
        List<Integer> numbers = processes.numbersIn(operations);
        return whole(
                newShape,
                () -> operations.resizeActors(
                        members.group(), members.processes(), numbers, newShape.toString(), timeout));
    }

    private ActorMesh<M> whole(MeshShape newShape, Supplier<Group> change) {
        return new ActorMesh<>(meshSystem, newShape, MemberList.of(MemberList.explaining(change)), timeout, python);
    }

    /** Stops these members after the messages in their mailboxes, and waits for that. Stopping twice is fine. */
    public void stop() {
        for (CallOutcome outcome :
                MeshOperations.of(meshSystem).stopActors(members.group(), members.processes(), timeout)) {
            MeshProblem problem = outcome.problem();
            if (problem != null && problem.leavesActorRunning()) {
                throw members.error(outcome.position(), problem);
            }
        }
    }

    private ActorMesh<M> alone() {
        if (size() != 1) {
            throw misuse("callOne needs a mesh of one, and " + this + " has " + size() + ": select a member");
        }
        return this;
    }

    private <R> Question question(Function<ActorRef<R>, ? extends M> request) {
        M message = Objects.requireNonNull(
                Objects.requireNonNull(request, "request")
                        .apply(meshSystem.codec().replyPlaceholder()),
                () -> "the function that makes the message for " + name() + " returned null");
        if (!python) {
            return new Question(ask(message), UnaryOperator.identity());
        }
        return new Question(
                ask(PythonRecords.question(message, meshSystem.codec().replyPlaceholder())),
                outcome -> PythonRecords.reply(message, (PythonMessage.Outcome) outcome));
    }

    private Order ask(Object message) {
        // Rounded up, as the member must not give up before the caller.
        return new Order.Ask(
                members.group(),
                meshSystem.codec().pack(message),
                Timeouts.forCaller(timeout).toMillis() + 1);
    }

    private Order notice(M message) {
        Objects.requireNonNull(message, "message");
        return new Order.Tell(
                members.group(), meshSystem.codec().pack(python ? PythonRecords.notice(message) : message));
    }

    private CompletableFuture<List<CallOutcome>> sendToAll(Order order) {
        return meshSystem
                .router()
                .multicast(members.processes(), order, Timeouts.forCaller(timeout))
                .all(members::error);
    }

    /** Sends at once, so in order with the caller's other messages. The result waits, and tries others if it has to. */
    private Supplier<CallOutcome> sendToAny(Order order) {
        List<Integer> processes = members.processes();
        List<Integer> candidates = meshSystem.router().byLoad(members.group(), processes);
        Deadline limit = Deadline.in(Timeouts.forCaller(timeout));
        IntFunction<CallOutcomes> attempt = index ->
                meshSystem.router().send(List.of(processes.get(candidates.get(index))), _ -> order, limit.remaining());
        CallOutcomes first = attempt.apply(0);
        return () -> {
            int index = 0;
            CallOutcome outcome = first.next();
            while (outcome.problem() != null && !outcome.problem().delivered() && index + 1 < candidates.size()) {
                outcome = attempt.apply(++index).next();
            }
            return new CallOutcome(candidates.get(index), outcome.value(), outcome.problem());
        };
    }

    private <R> ValueMesh<R> values(Question question, List<CallOutcome> outcomes) {
        return ValueMesh.of(
                shape(),
                outcomes.stream()
                        .map(outcome -> this.<R>value(question, outcome))
                        .toList());
    }

    @SuppressWarnings({"unchecked", "TypeParameterUnusedInFormals"
    }) // The reference that the member replied to took an R.
    private <R> R value(Question question, CallOutcome outcome) {
        if (outcome.problem() != null) {
            throw members.error(outcome.position(), outcome.problem());
        }
        Object sent = Objects.requireNonNull(meshSystem.codec().unpack(outcome.value(), null));
        try {
            return (R) question.reply.apply(sent);
        } catch (ViceroyException e) {
            throw members.error(outcome.position(), MeshProblem.of(e));
        }
    }

    @Override
    ActorMesh<M> view(MeshShape newShape, int[] ranks) {
        return new ActorMesh<>(meshSystem, newShape, members.pick(ranks), timeout, python);
    }

    /** References are equal when they lay the same members out alike. */
    @Override
    public boolean equals(@Nullable Object other) {
        return other instanceof ActorMesh<?> mesh && shape().equals(mesh.shape()) && members.equals(mesh.members);
    }

    @Override
    public int hashCode() {
        return Objects.hash(shape(), members);
    }

    @Override
    public String toString() {
        return name() + " (" + shape() + ")";
    }
}
