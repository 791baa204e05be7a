package io.viceroy.internal.mesh.worker;

import io.viceroy.ViceroyExtension;
import io.viceroy.internal.mesh.protocol.MeshProblem;
import io.viceroy.internal.mesh.protocol.PythonMessage;
import io.viceroy.internal.mesh.protocol.PythonMessage.Environment;
import io.viceroy.internal.mesh.protocol.PythonMessage.Mismatch;
import io.viceroy.internal.mesh.protocol.PythonMessage.Outcome;
import io.viceroy.internal.mesh.protocol.PythonMessage.PythonCall;
import io.viceroy.internal.mesh.protocol.PythonMessage.Raised;
import io.viceroy.internal.mesh.protocol.PythonMessage.Result;
import io.viceroy.mesh.Member;
import io.viceroy.mesh.MeshShape;
import io.viceroy.wire.ViceroyException.Kind;
import java.util.Map;
import org.apache.pekko.actor.typed.ActorRef;
import org.apache.pekko.actor.typed.Behavior;
import org.apache.pekko.actor.typed.PostStop;
import org.apache.pekko.actor.typed.javadsl.Behaviors;
import org.jspecify.annotations.Nullable;

/** The behaviour of a member that is an object of the Python process around this JVM. */
public final class PythonActor {
    /** Implemented in Python. Each call comes on the thread of the actor that it is about. */
    public interface Interpreter {
        /** If this fails, nothing of the actor is left. */
        Outcome create(String className, Member member, Object arguments, Map<String, String> variables);

        Outcome call(String method, Map<String, @Nullable Object> arguments, boolean wantsResult);

        void setVariables(Map<String, String> variables);

        void close();
    }

    /** Ends the actor, with Python's words in place of a Java stack. */
    static final class Failed extends RuntimeException {
        private static final long serialVersionUID = 1;

        final transient MeshProblem problem;

        private Failed(String summary, String traceback) {
            super(summary, null, false, false);
            problem = new MeshProblem(
                    Kind.PEER_LOST, MeshProblem.Fault.ACTOR, "the actor threw " + summary, traceback, true);
        }

        // Logs print this, and a traceback in the message would also end up in every failure's reason.
        @SuppressWarnings("OverrideThrowableToString")
        @Override
        public String toString() {
            return problem.trace().isEmpty() ? problem.reason() : problem.trace();
        }
    }

    private static volatile @Nullable Interpreter hosting;

    private PythonActor() {}

    public static void hostIn(Interpreter interpreter) {
        hosting = interpreter;
    }

    /** A child that Python forks must close this pipe, or the watchdog would not notice the worker's death. */
    public static String watchdogPipe() {
        return Watchdog.pipeName();
    }

    static Behavior<Object> create(
            String className, MeshShape shape, int rank, Object arguments, Map<String, String> variables) {
        Interpreter python = hosting;
        if (python == null) {
            throw new Factories.Unusable("its process has no Python: start it with forkPython,"
                    + " or with the 'viceroy worker' that the Python package installs");
        }
        return Behaviors.setup(context -> {
            Member member = new Factories.Place(
                    shape, rank, ViceroyExtension.get(context.getSystem()).nodeFor(context));
            return switch (python.create(className, member, arguments, variables)) {
                case Result _ -> running(python);
                case Mismatch mismatch -> throw new Factories.Unusable(mismatch.reason());
                case Raised raised -> throw new Failed(raised.summary(), raised.traceback());
            };
        });
    }

    private static Behavior<Object> running(Interpreter python) {
        return Behaviors.receive(Object.class)
                .onMessage(PythonMessage.class, message -> {
                    switch (message) {
                        case PythonCall call -> handle(python, call);
                        case Environment environment -> python.setVariables(environment.variables());
                    }
                    return Behaviors.same();
                })
                .onSignal(PostStop.class, _ -> {
                    python.close();
                    return Behaviors.same();
                })
                .build();
    }

    private static void handle(Interpreter python, PythonCall call) {
        ActorRef<Outcome> replyTo = call.replyTo();
        Outcome outcome = python.call(call.method(), call.arguments(), replyTo != null);
        if (outcome instanceof Raised raised && !call.survives()) {
            throw new Failed(raised.summary(), raised.traceback());
        }
        if (replyTo != null) {
            replyTo.tell(outcome);
        } else if (outcome instanceof Mismatch mismatch) {
            // No caller waits, and the message must not be lost in silence.
            throw new Failed("TypeError: " + mismatch.reason(), "");
        }
    }
}
