package io.viceroy.internal.mesh.messaging;

import io.viceroy.internal.mesh.protocol.CallOutcome;
import io.viceroy.internal.mesh.protocol.Envelope;
import io.viceroy.internal.mesh.protocol.MeshProblem;
import io.viceroy.internal.mesh.protocol.Order;
import java.util.function.Consumer;
import org.apache.pekko.actor.typed.ActorRef;

/** A request that this process has taken. Its one answer may be given on any thread. */
public record Incoming(Envelope.Request request, Consumer<CallOutcome> answer) {
    public Order order() {
        return request.order();
    }

    public ActorRef<Envelope> sender() {
        return request.sender();
    }

    public void succeed() {
        succeed(CallOutcome.NOTHING);
    }

    public void succeed(byte[] value) {
        answer.accept(new CallOutcome(request.position(), value, null));
    }

    public void fail(MeshProblem problem) {
        answer.accept(CallOutcome.failed(request.position(), problem));
    }
}
