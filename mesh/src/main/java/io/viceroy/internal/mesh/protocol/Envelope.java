package io.viceroy.internal.mesh.protocol;

import com.fasterxml.jackson.annotation.JsonFormat;
import io.viceroy.internal.text.Address;
import java.util.List;
import java.util.UUID;
import org.apache.pekko.actor.typed.ActorRef;

/** What the processes of a mesh send each other. One actor in each process, its inbox, takes them in order. */
public sealed interface Envelope {
    /** @param position this recipient's index among the recipients of the call */
    record Request(long call, int position, ActorRef<Envelope> sender, Order order) implements Envelope {}

    /** A call to many goes to the head of each branch, which passes it on to the branch's leaves, itself among them. */
    record Branch(long call, ActorRef<Envelope> sender, Order order, List<Leaf> leaves) implements Envelope {}

    /**
     * One recipient in a branch. The last two components are about the sender's other requests that it has yet to answer.
     *
     * @param previous the call of the latest such request, or zero
     * @param oldest the call of the earliest such request, or else this call
     */
    @JsonFormat(shape = JsonFormat.Shape.ARRAY)
    record Leaf(int process, long generation, int position, long previous, long oldest) {}

    /** What a head passes on to one leaf. */
    record LeafRequest(Request request, Leaf leaf, ActorRef<Envelope> head, int branchSize) implements Envelope {}

    /** What a leaf gives its head, to be gathered. */
    record LeafAnswer(long call, ActorRef<Envelope> caller, int branchSize, CallOutcome outcome) implements Envelope {}

    /** What comes back to a caller. */
    sealed interface Response extends Envelope {}

    record Answer(long call, CallOutcome outcome) implements Response {}

    record BranchAnswers(long call, List<CallOutcome> outcomes) implements Response {}

    /** A request could not go by its branch, so the caller has to send it directly. */
    record Detour(long call, int position) implements Response {}

    /** A worker tells the controller that an actor has ended, again and again until it hears {@link Noted}. */
    record Ended(UUID group, int rank, long incarnation, MeshProblem problem, ActorRef<Envelope> sender)
            implements Envelope {}

    /** A process that was dialed by another spelling of its address tells the caller the address that it advertises. */
    record Alias(Address dialed, Address advertised) implements Envelope {}

    /** A worker tells the controller, at each tick, which members leave its heartbeats unanswered. All go by their uids. */
    record Complaint(long accuser, List<Long> accused) implements Envelope {}

    /** A worker that has dialed the controller asks for a rank, again and again until it is enlisted. */
    record Application(int rank, ActorRef<Envelope> sender) implements Envelope {}

    /** The controller answers an application for a rank that another worker has, or that no mesh needs. */
    record StandBy(boolean isTaken) implements Envelope {}

    /** A worker tells another that has applied to it. */
    record NoController() implements Envelope {}

    /** A controller that closes tells the workers that are still applying. */
    record NotNeeded() implements Envelope {}

    /** What an attached worker has written to its console. It sends no more until it hears {@link Printed}. */
    record Output(List<Line> lines, ActorRef<Envelope> sender) implements Envelope {}

    record Line(String text, boolean isError) {}

    record Printed() implements Envelope {}

    record Noted(long incarnation) implements Envelope {}

    /** A worker tells the controller that its actors take no more messages. It stays until it hears {@link PassedOver}. */
    record Draining(ActorRef<Envelope> sender) implements Envelope {}

    /** No process will send the draining worker's actors another message, and none is on its way. */
    record PassedOver() implements Envelope {}

    /** A worker tells the controller that it is shutting down, so the controller need not wait to detect that. */
    record Farewell(ActorRef<Envelope> sender) implements Envelope {}
}
