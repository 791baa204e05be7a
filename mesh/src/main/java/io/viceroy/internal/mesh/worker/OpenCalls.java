package io.viceroy.internal.mesh.worker;

import io.viceroy.internal.mesh.messaging.ValueCodec;
import io.viceroy.internal.mesh.protocol.Envelope;
import io.viceroy.internal.mesh.protocol.MeshProblem;
import io.viceroy.internal.runtime.failure.Failures;
import io.viceroy.wire.ViceroyException.Kind;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import org.apache.pekko.actor.ActorCell;
import org.apache.pekko.actor.FunctionRef;
import org.apache.pekko.actor.typed.ActorRef;
import org.apache.pekko.actor.typed.javadsl.ActorContext;
import org.apache.pekko.actor.typed.javadsl.Adapter;
import scala.runtime.BoxedUnit;

/**
 * The calls that one member has yet to reply to. It replies to a reference in its own process, so a reply that cannot be
 * sent fails the call at once, and so does the member's end. Replies come from any thread, and the rest from the inbox.
 */
final class OpenCalls {
    /** One call. Its reference can be sent and watched like an actor's, but takes a reply on the thread that gives it. */
    final class Call {
        private final Envelope.Request request;
        private final long openedNanos = System.nanoTime();
        private final long timeoutNanos;
        private final FunctionRef reference;

        private Call(Envelope.Request request, long timeoutMillis) {
            this.request = request;
            this.timeoutNanos = TimeUnit.MILLISECONDS.toNanos(timeoutMillis);
            this.reference = inbox.addFunctionRef(
                    (_, value) -> {
                        reply(value);
                        return BoxedUnit.UNIT;
                    },
                    "reply");
        }

        ActorRef<Object> replyTo() {
            return Adapter.toTyped(reference);
        }

        /** Returns whether the call was still open. */
        boolean close() {
            if (!open.remove(this)) {
                return false;
            }
            inbox.removeFunctionRef(reference);
            return true;
        }

        private void reply(Object value) {
            if (close()) {
                try {
                    request.succeed(codec.pack(value));
                } catch (RuntimeException | LinkageError | VirtualMachineError e) {
                    // Whoever replies must not fail with the reply.
                    request.fail(MeshProblem.of(Failures.typed(e, Kind.MISUSE)));
                }
            }
        }
    }

    private final ActorCell inbox;
    private final ValueCodec codec;
    private final Set<Call> open = ConcurrentHashMap.newKeySet();

    OpenCalls(ActorContext<?> inbox, ValueCodec codec) {
        this.inbox = (ActorCell) Adapter.toClassic(inbox);
        this.codec = codec;
    }

    Call open(Envelope.Request request, long timeoutMillis) {
        Call call = new Call(request, timeoutMillis);
        open.add(call);
        return call;
    }

    /** Forgets the calls whose callers have given up. */
    void closeExpired() {
        long now = System.nanoTime();
        for (Call call : open) {
            if (now - call.openedNanos > call.timeoutNanos) {
                call.close();
            }
        }
    }

    void failAll(MeshProblem problem) {
        for (Call call : open) {
            if (call.close()) {
                call.request.fail(problem);
            }
        }
    }
}
