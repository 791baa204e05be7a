package io.viceroy;

import com.typesafe.config.Config;
import com.typesafe.config.ConfigFactory;
import io.viceroy.internal.engine.Resolver;
import io.viceroy.internal.engine.Route;
import io.viceroy.internal.error.FailureDetails;
import io.viceroy.internal.node.MachineActor;
import io.viceroy.internal.node.NodeConfig;
import io.viceroy.internal.node.OpenReplies;
import io.viceroy.internal.node.Preloading;
import io.viceroy.internal.node.Transports;
import io.viceroy.internal.runtime.actor.Machine;
import io.viceroy.internal.runtime.actor.Mailbox;
import io.viceroy.internal.runtime.actor.Spawner;
import io.viceroy.internal.runtime.concurrent.Futures;
import io.viceroy.internal.runtime.failure.Failures;
import io.viceroy.internal.session.PeerRequest;
import io.viceroy.internal.text.Address;
import io.viceroy.internal.transport.Transport;
import io.viceroy.wire.RemoteTensor;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Function;
import javax.net.ssl.SSLContext;
import org.apache.pekko.actor.typed.ActorRef;
import org.apache.pekko.actor.typed.ActorSystem;
import org.apache.pekko.actor.typed.DispatcherSelector;
import org.apache.pekko.actor.typed.javadsl.Behaviors;
import org.jspecify.annotations.Nullable;

/** The way to a manager from outside the actors: starts it, asks its peers, and stops it. Thread-safe. */
final class Control implements Resolver {
    static final DispatcherSelector ACTORS = DispatcherSelector.fromConfig("viceroy.dispatchers.actors");
    static final DispatcherSelector BLOCKING = DispatcherSelector.fromConfig("viceroy.dispatchers.blocking");

    /** A guard against a wedged actor system. Each step of starting and stopping has a shorter limit of its own. */
    private static final Duration PATIENCE = Duration.ofMinutes(5);

    private final ActorSystem<?> system;
    private final boolean ownsSystem;
    private final ActorRef<RdmaManager.Command> manager;
    private final CompletableFuture<Viceroy> started = new CompletableFuture<>();
    private final CompletableFuture<@Nullable Void> stopped = new CompletableFuture<>();
    private final OpenReplies replies = new OpenReplies();

    Control(ActorSystem<?> system, boolean ownsSystem, NodeConfig config, List<Transport> transports) {
        this.system = system;
        this.ownsSystem = ownsSystem;
        this.manager = system.systemActorOf(ManagerActor.create(config, transports, this), "viceroy", ACTORS);
    }

    static Viceroy startOwnSystem(Config section, @Nullable SSLContext tls) {
        NodeConfig config = NodeConfig.of(section, tls);
        return new Control(Preloading.during(() -> ownSystem(section)), true, config, Transports.all()).awaitStart();
    }

    private static ActorSystem<?> ownSystem(Config section) {
        ClassLoader loader = Control.class.getClassLoader();
        // The application's own Pekko settings are for its own system.
        Config settings = ConfigFactory.parseResources(loader, "io/viceroy/own-system.conf")
                .withFallback(section.atPath("viceroy"))
                .withFallback(ConfigFactory.defaultReference(loader));
        return ActorSystem.create(Behaviors.empty(), "viceroy", settings);
    }

    Viceroy awaitStart() {
        try {
            return Futures.awaitUninterruptibly(started, PATIENCE, () -> late("start"));
        } catch (ViceroyException e) {
            shutDown();
            throw e;
        }
    }

    ActorRef<RdmaManager.Command> manager() {
        return manager;
    }

    /** Returns what the manager completes once it has opened the node, or has failed to. */
    CompletableFuture<Viceroy> started() {
        return started;
    }

    /** Hears from the manager that it has stopped, and will answer nothing more. */
    void managerStopped() {
        stopped.complete(null);
        started.completeExceptionally(Failures.nodeClosed());
        replies.actorStopped();
    }

    /** Returns how the opening node has its manager start actors. */
    Spawner spawnerOf(ActorRef<RdmaManager.Command> opening) {
        AtomicInteger serials = new AtomicInteger();
        return new Spawner() {
            @Override
            public <M> Mailbox<M> spawn(String role, Function<Mailbox<M>, Machine<M>> machine) {
                OpenReplies owed = new OpenReplies();
                CompletableFuture<ActorRef<MachineActor.Letter<M>>> spawned = new CompletableFuture<>();
                if (replies.add(spawned)) {
                    String name = role + "-" + serials.incrementAndGet();
                    opening.tell(new ManagerCommand.Spawn<>(name, MachineActor.behavior(machine, owed), spawned));
                }
                return new MachineActor<>(Futures.awaitUninterruptibly(spawned), owed);
            }
        };
    }

    /** Asks a peer's actor. A failure names the peer, and the buffer if one is given. */
    <T> CompletableFuture<T> ask(
            Address peer, @Nullable String buffer, Function<CompletableFuture<T>, PeerRequest<T>> question) {
        CompletableFuture<T> answer = new CompletableFuture<>();
        if (replies.add(answer)) {
            manager.tell(new ManagerCommand.ToPeer(peer, question.apply(answer)));
        }
        CompletableFuture<T> placed = new CompletableFuture<>();
        Futures.insistOnEnd(answer, (value, failure) -> {
            if (failure == null) {
                placed.complete(value);
            } else {
                placed.completeExceptionally(
                        FailureDetails.at(Failures.typed(failure, Kind.PEER_LOST), peer.toString(), buffer));
            }
        });
        return placed;
    }

    /** Asks a peer's actor, and waits for the answer within the thread's deadline. */
    <T> T await(Address peer, @Nullable String buffer, Function<CompletableFuture<T>, PeerRequest<T>> question) {
        CompletableFuture<T> answer = ask(peer, buffer, question);
        return Deadline.current()
                .map(deadline -> Futures.await(
                        answer,
                        deadline.remaining(),
                        () -> FailureDetails.at(
                                new ViceroyException(Kind.TIMEOUT, "no answer within " + deadline),
                                peer.toString(),
                                buffer)))
                .orElseGet(() -> Futures.await(answer));
    }

    @Override
    public CompletableFuture<Resolution> resolve(String owner, int rail, List<RemoteTensor> handles) {
        return ask(Address.parse(owner), null, reply -> new PeerRequest.Resolve(rail, handles, reply));
    }

    Route route(RemoteTensor handle) {
        Resolution resolution = await(
                Address.parse(handle.owner()),
                handle.name(),
                reply -> new PeerRequest.Resolve(0, List.of(handle), reply));
        Route route = resolution.routes().get(handle.id());
        if (route == null) {
            ViceroyException cause = resolution
                    .failures()
                    .getOrDefault(handle.id(), new ViceroyException(Kind.PEER_LOST, "the channel broke"));
            throw FailureDetails.at(cause, handle.owner(), handle.name());
        }
        return route;
    }

    boolean hasStopped() {
        return stopped.isDone();
    }

    CompletableFuture<@Nullable Void> stopManager() {
        if (!stopped.isDone()) {
            manager.tell(new ManagerCommand.ShutDown());
        }
        return stopped;
    }

    void shutDown() {
        Futures.awaitUninterruptibly(stopManager(), PATIENCE, () -> late("close"));
        if (ownsSystem) {
            system.terminate();
            Futures.awaitUninterruptibly(
                    system.getWhenTerminated().toCompletableFuture(), PATIENCE, () -> late("close"));
        }
    }

    private static ViceroyException late(String verb) {
        return new ViceroyException(Kind.TIMEOUT, "the node did not " + verb + " within " + Failures.words(PATIENCE));
    }
}
