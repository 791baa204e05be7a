package io.viceroy.internal.mesh.protocol;

import io.viceroy.internal.text.Address;
import java.util.List;
import java.util.UUID;
import org.apache.pekko.actor.typed.ActorRef;

/** What the processes of a mesh send each other. One actor in each process, its inbox, takes them in order. */
public sealed interface Envelope {
    /** @param position this recipient's index among the recipients of the call */
    record Request(long call, int position, ActorRef<Envelope> sender, Order order) implements Envelope {
        public void succeed() {
            succeed(CallOutcome.NOTHING);
        }

        public void succeed(byte[] value) {
            sender.tell(new Answer(call, new CallOutcome(position, value, null)));
        }

        public void fail(MeshProblem problem) {
            sender.tell(new Answer(call, CallOutcome.failed(position, problem)));
        }
    }

    record Answer(long call, CallOutcome outcome) implements Envelope {}

    /** A worker tells the controller that an actor has ended, again and again until it hears {@link Noted}. */
    record Ended(UUID group, int rank, long incarnation, MeshProblem problem, ActorRef<Envelope> sender)
            implements Envelope {}

    /** A process that was dialed by another spelling of its address tells the caller the address that it advertises. */
    record Alias(Address dialed, Address advertised) implements Envelope {}

    /** A worker tells the controller, at each tick, which members leave its heartbeats unanswered. All go by their uids. */
    record Complaint(long accuser, List<Long> accused) implements Envelope {}

    record Noted(long incarnation) implements Envelope {}

    /** A worker tells the controller that it is shutting down, so the controller need not wait to detect that. */
    record Farewell(ActorRef<Envelope> sender) implements Envelope {}
}
