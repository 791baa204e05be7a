package io.viceroy.internal.mesh.worker;

import io.viceroy.internal.mesh.protocol.MeshProblem;
import io.viceroy.internal.runtime.failure.Failures;
import io.viceroy.wire.ViceroyException.Kind;
import java.lang.reflect.InvocationTargetException;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Supplier;
import org.apache.pekko.actor.ActorInitializationException;
import org.apache.pekko.actor.typed.Behavior;
import org.apache.pekko.actor.typed.BehaviorInterceptor;
import org.apache.pekko.actor.typed.PostStop;
import org.apache.pekko.actor.typed.Signal;
import org.apache.pekko.actor.typed.TypedActorContext;
import org.apache.pekko.actor.typed.javadsl.Behaviors;
import org.jspecify.annotations.Nullable;

/**
 * Wraps a user's behaviour. It reports the start, counts the messages that wait, keeps the actor's errors from ending
 * the actor system, and ends the actor's subprocesses when the actor stops.
 */
final class MemberInterceptor extends BehaviorInterceptor<Object, Object> {
    /** A message that came through the mesh. */
    record MeshMessage(Object message) {}

    enum Finish {
        INSTANCE
    }

    /** Carries an error for which Pekko would end the whole actor system, although only this actor is at fault. */
    private static final class Contained extends RuntimeException {
        private static final long serialVersionUID = 1;

        Contained(Error error) {
            super(error);
        }
    }

    private final AtomicInteger waiting;
    private final AtomicReference<@Nullable Thread> thread;
    private final Subprocesses subprocesses;
    private final Runnable onStart;
    private @Nullable Runnable endSubprocesses;

    /** @param thread is set to the thread that runs the behaviour */
    MemberInterceptor(
            AtomicInteger waiting,
            AtomicReference<@Nullable Thread> thread,
            Subprocesses subprocesses,
            Runnable onStart) {
        super(Object.class);
        this.waiting = waiting;
        this.thread = thread;
        this.subprocesses = subprocesses;
        this.onStart = onStart;
    }

    static MeshProblem problemOf(Throwable failure) {
        return switch (failure) {
            case Factories.Unusable unusable -> MeshProblem.of(Kind.MISUSE, Failures.words(unusable));
            case PythonActor.Failed failed -> failed.problem;
            case Throwable wrapper
            when wrapper.getCause() != null
                    && (wrapper instanceof Contained
                            || wrapper instanceof ActorInitializationException
                            || wrapper instanceof InvocationTargetException) -> problemOf(wrapper.getCause());
            default -> MeshProblem.thrown(failure);
        };
    }

    @Override
    public Behavior<Object> aroundStart(TypedActorContext<Object> context, PreStartTarget<Object> target) {
        endSubprocesses = subprocesses.actorStarts();
        boolean alive = false;
        try {
            Behavior<Object> started = contain(() -> target.start(context));
            alive = Behavior.isAlive(started);
            onStart.run();
            return started;
        } finally {
            // An actor that ends in its set-up gets no PostStop.
            if (!alive) {
                endSubprocesses();
            }
        }
    }

    @Override
    public Behavior<Object> aroundReceive(
            TypedActorContext<Object> context, Object message, ReceiveTarget<Object> target) {
        return switch (message) {
            case Finish _ -> Behaviors.stopped();
            case MeshMessage wrapped -> {
                try {
                    yield contain(() -> target.apply(context, wrapped.message));
                } finally {
                    // Only now, as a drain also waits for the message in hand.
                    waiting.decrementAndGet();
                }
            }
            default -> contain(() -> target.apply(context, message));
        };
    }

    @Override
    public Behavior<Object> aroundSignal(
            TypedActorContext<Object> context, Signal signal, SignalTarget<Object> target) {
        try {
            return contain(() -> target.apply(context, signal));
        } finally {
            if (signal instanceof PostStop) {
                endSubprocesses();
            }
        }
    }

    private void endSubprocesses() {
        Runnable end = endSubprocesses;
        endSubprocesses = null;
        if (end != null) {
            end.run();
        }
    }

    private Behavior<Object> contain(Supplier<Behavior<Object>> step) {
        thread.set(Thread.currentThread());
        try {
            return step.get();
        } catch (LinkageError | VirtualMachineError e) {
            throw new Contained(e);
        }
    }
}
