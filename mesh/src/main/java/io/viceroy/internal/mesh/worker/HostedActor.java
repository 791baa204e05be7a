package io.viceroy.internal.mesh.worker;

import io.viceroy.internal.mesh.messaging.Incoming;
import io.viceroy.internal.mesh.messaging.MeshSystem;
import io.viceroy.internal.mesh.protocol.Envelope;
import io.viceroy.internal.mesh.protocol.MeshProblem;
import io.viceroy.internal.mesh.protocol.Order;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.util.Objects;
import java.util.Optional;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicReference;
import org.apache.pekko.actor.typed.ActorRef;
import org.apache.pekko.actor.typed.DispatcherSelector;
import org.apache.pekko.actor.typed.javadsl.ActorContext;
import org.apache.pekko.actor.typed.javadsl.Behaviors;
import org.jspecify.annotations.Nullable;

/** One incarnation of a user's actor. Part of the {@link WorkerActor}. */
final class HostedActor {
    private static final DispatcherSelector OWN_THREAD = DispatcherSelector.fromConfig("viceroy.dispatchers.members");
    private static final int MOST_WAITING = 65_536;

    /** Tells the worker that the actor's set-up has run. */
    record Started(HostedActor member) {}

    private final ActorContext<Object> context;
    private final MeshSystem meshSystem;
    private final Incoming request;
    private final Order.Spawn spawn;
    private final AtomicInteger waiting = new AtomicInteger();
    private final AtomicReference<@Nullable Thread> thread = new AtomicReference<>();
    private final CompletableFuture<MeshProblem> end = new CompletableFuture<>();
    private final ActorRef<Object> actor;
    private final OpenCalls calls;
    private boolean started;

    HostedActor(
            ActorContext<Object> context,
            MeshSystem meshSystem,
            Subprocesses subprocesses,
            Incoming request,
            Order.Spawn spawn) {
        this.context = context;
        this.meshSystem = meshSystem;
        this.request = request;
        this.spawn = spawn;
        this.calls = new OpenCalls(meshSystem);
        ActorRef<Object> worker = context.getSelf();
        String name = spawn.recipe().name().replaceAll("[^A-Za-z0-9_-]", "_") + "-" + spawn.incarnation();
        actor = context.spawn(
                Behaviors.intercept(
                        () -> new MemberInterceptor(
                                waiting, thread, subprocesses, () -> worker.tell(new Started(this))),
                        Behaviors.setup(_ -> Factories.create(meshSystem, spawn))),
                name,
                OWN_THREAD);
    }

    ActorRef<Object> actor() {
        return actor;
    }

    UUID group() {
        return spawn.group();
    }

    long incarnation() {
        return spawn.incarnation();
    }

    CompletableFuture<MeshProblem> end() {
        return end;
    }

    void started() {
        started = true;
        request.succeed();
    }

    /** Returns the action that reports this end to the controller. An end during set-up fails the spawn instead. */
    Optional<Runnable> report(MeshProblem problem) {
        if (!started) {
            request.fail(problem);
            return Optional.empty();
        }
        Envelope ended = new Envelope.Ended(
                spawn.group(),
                spawn.rank(),
                spawn.incarnation(),
                problem,
                context.getSelf().narrow());
        return Optional.of(() -> request.sender().tell(ended));
    }

    /** Returns why the actor can take no message now. */
    Optional<MeshProblem> obstacle() {
        if (end.isDone()) {
            return Optional.of(end.join());
        }
        return waiting.get() < MOST_WAITING
                ? Optional.empty()
                : Optional.of(MeshProblem.of(Kind.OUT_OF_RESOURCES, "its mailbox holds " + MOST_WAITING + " messages"));
    }

    void tell(Incoming notice, Order.Tell tell) {
        if (post(notice, tell.message(), null)) {
            notice.succeed();
        }
    }

    void ask(Incoming question, Order.Ask ask) {
        OpenCalls.Call call = calls.open(question, ask.timeoutMillis());
        if (!post(question, ask.message(), call.replyTo())) {
            call.close();
        }
    }

    boolean isIdle() {
        return waiting.get() == 0 && calls.isEmpty();
    }

    void ended(MeshProblem problem) {
        calls.failAll(problem);
        end.complete(problem);
    }

    private boolean post(Incoming from, byte[] message, @Nullable ActorRef<Object> replyTo) {
        try {
            MemberInterceptor.MeshMessage wrapped = new MemberInterceptor.MeshMessage(
                    Objects.requireNonNull(meshSystem.codec().unpack(message, replyTo)));
            waiting.incrementAndGet();
            actor.tell(wrapped);
            return true;
        } catch (ViceroyException e) {
            from.fail(MeshProblem.of(e).undelivered());
            return false;
        }
    }

    /** Stops the actor after what is in its mailbox. */
    CompletableFuture<MeshProblem> stop() {
        actor.tell(MemberInterceptor.Finish.INSTANCE);
        return end;
    }

    /** Drops the actor's waiting messages, and interrupts its thread. */
    void abort() {
        context.stop(actor);
        Thread busy = thread.get();
        if (busy != null) {
            busy.interrupt();
        }
    }
}
