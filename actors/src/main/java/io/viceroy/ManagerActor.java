package io.viceroy;

import io.viceroy.RdmaManager.Command;
import io.viceroy.internal.node.GuestActor;
import io.viceroy.internal.node.Node;
import io.viceroy.internal.node.NodeConfig;
import io.viceroy.internal.node.PeerActor;
import io.viceroy.internal.runtime.Failures;
import io.viceroy.internal.runtime.Futures;
import io.viceroy.internal.session.Signal;
import io.viceroy.internal.text.Address;
import io.viceroy.wire.ViceroyException.Kind;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.function.Supplier;
import org.apache.pekko.Done;
import org.apache.pekko.actor.typed.ActorRef;
import org.apache.pekko.actor.typed.Behavior;
import org.apache.pekko.actor.typed.PostStop;
import org.apache.pekko.actor.typed.SupervisorStrategy;
import org.apache.pekko.actor.typed.javadsl.ActorContext;
import org.apache.pekko.actor.typed.javadsl.Behaviors;
import org.apache.pekko.pattern.StatusReply;

/** Opens the node, keeps a child actor for each peer, answers users' messages, and closes the node. It never blocks. */
final class ManagerActor {
    private static final class Child {
        final ActorRef<PeerActor.Command> actor;
        long asksSent;

        Child(ActorRef<PeerActor.Command> actor) {
            this.actor = actor;
        }
    }

    private final ActorContext<Command> context;
    private final Control control;
    private final Node node;
    private final Viceroy api;
    private final Map<Address, Child> peers = new HashMap<>();
    private boolean closing;

    private ManagerActor(ActorContext<Command> context, Control control, Node node) {
        this.context = context;
        this.control = control;
        this.node = node;
        this.api = new Viceroy(control, node);
    }

    static Behavior<Command> create(NodeConfig config, Control control) {
        return Behaviors.setup(context -> {
            Executor blocking = blocking(context);
            context.pipeToSelf(
                    CompletableFuture.supplyAsync(() -> new Node(config, blocking, control), blocking),
                    (node, failure) -> {
                        if (failure == null) {
                            return new RdmaManager.Opened(node);
                        }
                        control.started().completeExceptionally(failure);
                        return new RdmaManager.Stop();
                    });
            // Nobody has the manager's reference before it has started.
            return Behaviors.receive(Command.class)
                    .onMessage(
                            RdmaManager.Opened.class,
                            opened -> new ManagerActor(context, control, opened.node()).start())
                    .onMessage(RdmaManager.Stop.class, _ -> Behaviors.stopped())
                    .onSignal(PostStop.class, _ -> {
                        control.managerStopped();
                        return Behaviors.same();
                    })
                    .build();
        });
    }

    private static Executor blocking(ActorContext<Command> context) {
        return context.getSystem().dispatchers().lookup(Control.BLOCKING);
    }

    private Behavior<Command> start() {
        ActorRef<Command> self = context.getSelf();
        node.serve(dialer -> self.tell(new RdmaManager.Admitted(dialer)));
        control.started().complete(api);
        return Behaviors.supervise(Behaviors.receive(Command.class)
                        .onAnyMessage(this::handle)
                        .onSignal(PostStop.class, _ -> stopped())
                        .build())
                .onFailure(SupervisorStrategy.resume());
    }

    private Behavior<Command> handle(Command command) {
        switch (command) {
            case RdmaManager.ExportTensor(var tensor, var access, var replyTo) ->
                reply(replyTo, () -> CompletableFuture.completedFuture(api.export(tensor, access)));
            case RdmaManager.Publish(var name, var tensor, var access, var replyTo) ->
                reply(replyTo, () -> CompletableFuture.completedFuture(api.publish(name, tensor, access)));
            case RdmaManager.Drop(var export, var replyTo) -> acknowledge(replyTo, export::dropping);
            case RdmaManager.Lookup(var peer, var name, var replyTo) ->
                reply(replyTo, () -> api.peer(peer).lookingUp(name));
            case RdmaManager.ListTensors(var peer, var replyTo) ->
                reply(replyTo, () -> api.peer(peer).listing());
            case RdmaManager.Read(var source, var destination, var replyTo) ->
                acknowledge(replyTo, () -> api.readAsync(source, destination).ending());
            case RdmaManager.Write(var source, var destination, var replyTo) ->
                acknowledge(replyTo, () -> api.writeAsync(source, destination).ending());
            case RdmaManager.Submit(var batch, var replyTo) ->
                acknowledge(replyTo, () -> batch.submit().ending());
            case RdmaManager.FetchAndAdd(var word, var addend, var replyTo) ->
                reply(replyTo, () -> api.sending(Signal.fetchAndAdd(word, addend)));
            case RdmaManager.CompareAndSwap(var word, var expected, var desired, var replyTo) ->
                reply(replyTo, () -> api.sending(Signal.compareAndSwap(word, expected, desired)));
            case RdmaManager.Admitted(var dialer) ->
                context.spawnAnonymous(GuestActor.create(node, dialer), Control.ACTORS);
            case RdmaManager.ToPeer(var peer, var ask) -> {
                Child child = peers.computeIfAbsent(peer, this::spawnPeer);
                child.asksSent++;
                child.actor.tell(ask);
            }
            case RdmaManager.PeerIdle idle -> stopIfUnasked(idle);
            case RdmaManager.ShutDown _ -> closeNode();
            case RdmaManager.Stop _ -> {
                return Behaviors.stopped();
            }
            default -> {
                return Behaviors.unhandled();
            }
        }
        return Behaviors.same();
    }

    private static void acknowledge(ActorRef<StatusReply<Done>> replyTo, Supplier<CompletableFuture<?>> work) {
        reply(replyTo, () -> work.get().thenApply(_ -> Done.done()));
    }

    private static <T> void reply(ActorRef<StatusReply<T>> replyTo, Supplier<CompletableFuture<T>> work) {
        Futures.onEnd(
                CompletableFuture.completedFuture(work).thenCompose(Supplier::get),
                (value, failure) -> replyTo.tell(
                        failure == null
                                ? StatusReply.success(value)
                                : StatusReply.error(Failures.typed(failure, Kind.MISUSE))));
    }

    private Child spawnPeer(Address peer) {
        ActorRef<Command> self = context.getSelf();
        return new Child(context.spawnAnonymous(
                PeerActor.create(node, peer, (actor, asks) -> self.tell(new RdmaManager.PeerIdle(peer, actor, asks))),
                Control.ACTORS));
    }

    private void stopIfUnasked(RdmaManager.PeerIdle idle) {
        Child child = peers.get(idle.peer());
        if (child != null && child.actor.equals(idle.actor()) && child.asksSent == idle.asksSeen()) {
            peers.remove(idle.peer());
            context.stop(child.actor);
        }
    }

    private void closeNode() {
        if (!closing) {
            closing = true;
            context.pipeToSelf(
                    CompletableFuture.runAsync(node::close, blocking(context)), (_, _) -> new RdmaManager.Stop());
        }
    }

    private Behavior<Command> stopped() {
        // It is closed already, unless the system was terminated without a coordinated shutdown.
        node.close();
        control.managerStopped();
        return Behaviors.same();
    }
}
