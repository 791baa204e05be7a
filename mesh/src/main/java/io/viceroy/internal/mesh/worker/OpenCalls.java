package io.viceroy.internal.mesh.worker;

import io.viceroy.internal.mesh.messaging.Incoming;
import io.viceroy.internal.mesh.messaging.MeshSystem;
import io.viceroy.internal.mesh.messaging.ValueCodec;
import io.viceroy.internal.mesh.protocol.MeshProblem;
import io.viceroy.internal.runtime.failure.Failures;
import io.viceroy.wire.ViceroyException.Kind;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.pekko.Done;
import org.apache.pekko.actor.typed.ActorRef;
import org.apache.pekko.actor.typed.javadsl.Adapter;
import org.apache.pekko.pattern.AskTimeoutException;
import org.apache.pekko.pattern.Patterns;
import scala.concurrent.ExecutionContext;
import scala.concurrent.Future;
import scala.runtime.BoxedUnit;
import scala.util.Try;

/**
 * The calls that one member has yet to reply to. It replies to a reference in its own process, so a reply that cannot be
 * sent fails the call at once, and so does the member's end. Thread-safe.
 */
final class OpenCalls {
    private static final ExecutionContext ON_THE_REPLYING_THREAD = ExecutionContext.fromExecutor(Runnable::run);

    /** One call. Its reference can be sent and watched like an actor's, but takes a reply on the thread that gives it. */
    final class Call {
        private final Incoming request;
        private final ActorRef<Object> replyTo;

        private Call(Incoming request, ActorRef<Object> replyTo) {
            this.request = request;
            this.replyTo = replyTo;
        }

        ActorRef<Object> replyTo() {
            return replyTo;
        }

        /** Returns whether the call was still open. */
        boolean close() {
            if (!open.remove(this)) {
                return false;
            }
            // Any message ends the reference.
            replyTo.tell(Done.done());
            return true;
        }

        private void end(Try<Object> result) {
            Object value = result.isSuccess() ? result.get() : result.failed().get();
            // After a timeout the caller has given up.
            if (open.remove(this) && !(value instanceof AskTimeoutException)) {
                try {
                    request.succeed(codec.pack(value));
                } catch (RuntimeException | LinkageError | VirtualMachineError e) {
                    // Whoever replies must not fail with the reply.
                    request.fail(MeshProblem.of(Failures.typed(e, Kind.MISUSE)));
                }
            }
        }
    }

    private final org.apache.pekko.actor.ActorRef nobody;
    private final ValueCodec codec;
    private final Set<Call> open = ConcurrentHashMap.newKeySet();

    OpenCalls(MeshSystem meshSystem) {
        this.nobody = Adapter.toClassic(meshSystem.system().ignoreRef());
        this.codec = meshSystem.codec();
    }

    /** Asks nobody, to get a reference that is listened to before the member can reply to it. */
    Call open(Incoming request, long timeoutMillis) {
        CompletableFuture<ActorRef<Object>> replyTo = new CompletableFuture<>();
        Future<Object> reply =
                Patterns.askWithReplyTo(nobody, made -> replyTo.complete(Adapter.toTyped(made)), timeoutMillis);
        Call call = new Call(request, replyTo.resultNow());
        open.add(call);
        reply.onComplete(
                result -> {
                    call.end(result);
                    return BoxedUnit.UNIT;
                },
                ON_THE_REPLYING_THREAD);
        return call;
    }

    boolean isEmpty() {
        return open.isEmpty();
    }

    void failAll(MeshProblem problem) {
        for (Call call : open) {
            if (call.close()) {
                call.request.fail(problem);
            }
        }
    }
}
