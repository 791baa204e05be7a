package io.viceroy.internal.mesh.worker;

import io.viceroy.internal.mesh.config.MeshConfig;
import io.viceroy.internal.mesh.detection.UnreachableMembers;
import io.viceroy.internal.mesh.messaging.Arrivals;
import io.viceroy.internal.mesh.messaging.BranchHead;
import io.viceroy.internal.mesh.messaging.Incoming;
import io.viceroy.internal.mesh.messaging.MeshSystem;
import io.viceroy.internal.mesh.messaging.RouteUpdates;
import io.viceroy.internal.mesh.protocol.Envelope;
import io.viceroy.internal.mesh.protocol.MeshProblem;
import io.viceroy.internal.mesh.protocol.Order;
import io.viceroy.internal.node.NodeConfig;
import io.viceroy.internal.runtime.concurrent.Futures;
import io.viceroy.internal.runtime.failure.Failures;
import io.viceroy.internal.snapshot.ShardHook;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import org.apache.pekko.Done;
import org.apache.pekko.actor.Address;
import org.apache.pekko.actor.typed.ActorRef;
import org.apache.pekko.actor.typed.Behavior;
import org.apache.pekko.actor.typed.PostStop;
import org.apache.pekko.actor.typed.Terminated;
import org.apache.pekko.actor.typed.eventstream.EventStream;
import org.apache.pekko.actor.typed.javadsl.AbstractBehavior;
import org.apache.pekko.actor.typed.javadsl.ActorContext;
import org.apache.pekko.actor.typed.javadsl.Behaviors;
import org.apache.pekko.actor.typed.javadsl.Receive;
import org.apache.pekko.cluster.ClusterEvent;
import org.apache.pekko.cluster.UniqueAddress;
import org.apache.pekko.cluster.typed.Cluster;
import org.apache.pekko.cluster.typed.Join;
import org.apache.pekko.cluster.typed.Subscribe;
import org.apache.pekko.remote.artery.ThisActorSystemQuarantinedEvent;
import org.jspecify.annotations.Nullable;

/** A worker's inbox, and the parent of its members. It joins a controller's cluster, and carries out the orders. */
final class WorkerActor extends AbstractBehavior<Object> {
    record Drain(CompletableFuture<Done> drained) {}

    record ShutDown(CompletableFuture<Done> stopped) {}

    /** The members have had their time to stop. */
    record Abort(CompletableFuture<Done> stopped) {}

    private enum Tick {
        INSTANCE
    }

    private final Worker.Term term;
    private final MeshSystem meshSystem;
    private final Duration detectionTime;
    private final Duration startTimeout;
    private final boolean attached;
    private final Cluster cluster;
    private final UnreachableMembers unreachable;
    private final UnreachableMembers silentNeighbours;
    private final HostedActors members;
    private final RouteUpdates routeUpdates;
    private final BranchHead head;
    private final ControllerWatch controllerWatch = new ControllerWatch();
    private final Arrivals arrivals = new Arrivals();
    private final @Nullable Applicant applicant;
    private final ReservedPorts ports = new ReservedPorts();
    private final CompletableFuture<Done> passedOver = new CompletableFuture<>();

    /** The controller's latest request to join, which is answered once this process has. */
    private @Nullable Incoming enlistment;

    private @Nullable ControllerSocket controllerSocket;
    private int leavingTicks;
    private boolean joined;
    private @Nullable Ending leaving;

    private WorkerActor(
            ActorContext<Object> context,
            Worker.Term term,
            MeshConfig config,
            boolean attached,
            @Nullable Joining joining) {
        super(context);
        this.term = term;
        this.meshSystem = term.meshSystem();
        this.detectionTime = config.detectionTime();
        this.startTimeout = config.startTimeout();
        this.attached = attached;
        this.cluster = Cluster.get(context.getSystem());
        this.unreachable = UnreachableMembers.byGossip(context.getSystem(), config.tick());
        this.silentNeighbours = UnreachableMembers.fromHere(context.getSystem(), _ -> false, config.tick());
        this.members = new HostedActors(context, meshSystem, term.subprocesses());
        this.head = new BranchHead(context.getSelf().narrow(), meshSystem.router());
        this.routeUpdates = new RouteUpdates(meshSystem, config.tick());
        this.applicant = joining == null
                ? null
                : new Applicant(term, joining, context.getSelf().narrow(), config.startTimeout());
        cluster.subscriptions().tell(Subscribe.create(context.getSelf().narrow(), ClusterEvent.MemberEvent.class));
        context.getSystem()
                .eventStream()
                .tell(new EventStream.Subscribe<>(
                        ThisActorSystemQuarantinedEvent.class, context.getSelf().narrow()));
    }

    /** @param attached whether only the network can tell that the controller is gone */
    static Behavior<Object> create(Worker.Term term, MeshConfig config, boolean attached, @Nullable Joining joining) {
        return Behaviors.withTimers(timers -> {
            timers.startTimerWithFixedDelay(Tick.INSTANCE, config.tick());
            return Behaviors.setup(context -> new WorkerActor(context, term, config, attached, joining));
        });
    }

    @Override
    public Receive<Object> createReceive() {
        return newReceiveBuilder()
                .onAnyMessage(this::receive)
                .onSignal(Terminated.class, terminated -> {
                    members.ended(terminated);
                    return this;
                })
                .onSignal(PostStop.class, _ -> {
                    meshSystem.router().close();
                    ports.releaseAll();
                    stopApplying();
                    if (controllerSocket != null) {
                        controllerSocket.close();
                    }
                    term.end().complete(Ending.INBOX_FAILED);
                    return this;
                })
                .build();
    }

    private Behavior<Object> receive(Object message) {
        switch (message) {
            case Envelope.Request request -> arrivals.take(request).ifPresent(this::obey);
            case Envelope.LeafRequest request -> arrivals.take(request).ifPresent(this::obey);
            case Envelope.Branch branch -> head.passOn(branch);
            case Envelope.LeafAnswer answer -> head.gather(answer);
            case Envelope.Response response -> meshSystem.router().receive(response);
            case Envelope.Noted noted -> members.noted(noted.incarnation());
            case Envelope.Alias alias when applicant != null -> applicant.heard(alias);
            case Envelope.StandBy standBy when applicant != null && enlistment == null -> applicant.heard(standBy);
            case Envelope.Application misled -> misled.sender().tell(new Envelope.NoController());
            case Envelope.NoController _ when applicant != null -> applicant.foundAWorker();
            case Envelope.NotNeeded _ when enlistment == null -> term.end().complete(Ending.RELEASED);
            case Envelope.PassedOver _ -> passedOver.complete(Done.done());
            case Envelope.Printed _ -> term.console().sendNext();
            case HostedActor.Started started -> started.member().started();
            case ClusterEvent.MemberEvent event -> memberChanged(event.member());
            case ThisActorSystemQuarantinedEvent event ->
                shutOutBy(event.remoteAddress().address());
            case Tick _ -> tick();
            case Drain drain -> drain(drain.drained);
            case ShutDown shutDown -> shutDown(shutDown.stopped);
            case Abort abort -> Futures.onEnd(members.abortAll(), (_, _) -> abort.stopped.complete(Done.done()));
            default -> {
                return Behaviors.unhandled();
            }
        }
        return this;
    }

    private void obey(Incoming request) {
        switch (request.order()) {
            case Order.Enlist enlist -> enlist(request, enlist);
            case Order.Dismiss dismiss -> dismiss(request, dismiss.forGood() ? Ending.RELEASED : Ending.GIVEN_UP);
            case Order.Reroute reroute -> Futures.onEnd(learn(reroute.routes()), (_, _) -> request.succeed());
            case Order.HandOver handOver ->
                Futures.onEnd(
                        learn(handOver.routes())
                                .thenCompose(_ -> meshSystem.router().whenDrained(handOver.replaced())),
                        (_, _) -> request.succeed());
            case Order.FindClass find ->
                request.succeed(meshSystem.codec().pack(term.classes().lacks(find.className())));
            case Order.FetchClasses source -> Thread.startVirtualThread(() -> fetchClasses(request, source));
            case Order.Spawn spawn -> {
                // The controller spawns once all workers have the classes.
                term.classes().stopRelaying();
                members.spawn(request, spawn);
            }
            case Order.ReservePort reserve -> reservePort(request, reserve);
            case Order.Stop stop -> {
                ports.release(stop.group());
                members.stop(request, stop.group());
            }
            case Order.Tell tell -> members.deliver(request, tell.group(), member -> member.tell(request, tell));
            case Order.Ask ask -> members.deliver(request, ask.group(), member -> member.ask(request, ask));
        }
    }

    private CompletableFuture<?> learn(List<Order.Route> routes) {
        routes.stream()
                .filter(route -> route.loss() != null)
                .flatMap(lost -> meshSystem.router().inboxOf(lost.process(), lost.generation()).stream())
                .forEach(arrivals::forgetAnswersFor);
        return routeUpdates.learn(routes);
    }

    private void fetchClasses(Incoming request, Order.FetchClasses source) {
        try {
            term.classes().fetch(meshSystem.node(), source, startTimeout);
            request.succeed();
        } catch (IOException | RuntimeException e) {
            request.fail(MeshProblem.of(
                    e instanceof ViceroyException typed ? typed.kind() : Kind.REFUSED,
                    "it cannot get the controller's classes: " + Failures.words(e)));
        }
    }

    private void reservePort(Incoming request, Order.ReservePort reserve) {
        try {
            request.succeed(meshSystem.codec().pack(ports.reserve(reserve.group())));
        } catch (ViceroyException e) {
            request.fail(MeshProblem.of(e));
        }
    }

    private void enlist(Incoming request, Order.Enlist enlist) {
        if (leaving != null) {
            request.fail(MeshProblem.of(Kind.CLOSED, "the worker is starting afresh"));
        } else if (enlistment != null && !enlistment.order().equals(enlist)) {
            request.fail(MeshProblem.of(
                    Kind.REFUSED,
                    "the worker at %s serves the controller at %s%s"
                            .formatted(
                                    meshSystem.address(),
                                    MeshSystem.plain(enlistment.sender().path().address()),
                                    controllerWatch.isPaused() ? ", which is paused: resume it or end it" : "")));
        } else {
            if (enlistment == null) {
                ShardHook.DIRECTORIES.of(meshSystem.node()).defaultTo(NodeConfig.address(enlist.directory()));
                stopApplying();
                join(request.sender());
            }
            enlistment = request;
            confirm();
        }
    }

    private void stopApplying() {
        if (applicant != null) {
            applicant.close();
        }
    }

    private void join(ActorRef<Envelope> controller) {
        Runnable join =
                () -> cluster.manager().tell(Join.create(controller.path().address()));
        if (attached) {
            ActorRef<Envelope> self = getContext().getSelf().narrow();
            term.console().sendTo(lines -> controller.tell(new Envelope.Output(lines, self)));
            // Connect before joining, as the controller may pause as soon as attach returns.
            controllerSocket = new ControllerSocket(meshSystem, controller, detectionTime);
            Futures.onEnd(controllerSocket.start(), (_, _) -> join.run());
        } else {
            join.run();
        }
    }

    private void confirm() {
        if (joined && enlistment != null) {
            enlistment.succeed(meshSystem
                    .codec()
                    .pack(new Order.Enlisted(
                            cluster.selfMember().uniqueAddress().longUid(),
                            meshSystem.node().address().orElseThrow())));
        }
    }

    private void memberChanged(org.apache.pekko.cluster.Member member) {
        if (!joined && member.uniqueAddress().equals(cluster.selfMember().uniqueAddress())) {
            joined = true;
            if (applicant != null) {
                applicant.joined();
            }
            confirm();
        }
    }

    /** Only the controller that this worker serves can dismiss it. */
    private void dismiss(Incoming request, Ending ending) {
        if (enlistment == null || !enlistment.sender().equals(request.sender())) {
            request.succeed();
            if (applicant != null && enlistment == null && ending == Ending.RELEASED) {
                // The invitation was lost.
                term.end().complete(ending);
            }
            return;
        }
        leaving = ending;
        Futures.onEnd(members.stopAll(), (_, _) -> {
            term.flushOutput();
            request.succeed();
            term.end().complete(ending);
        });
    }

    private void tick() {
        members.repeatReports();
        members.checkIfDrained();
        if (!controllerWatch.isSilent()) {
            term.console().tick();
        }
        // The controller waits no longer than this for the members to stop.
        if (leaving != null && ++leavingTicks >= UnreachableMembers.TICKS_TO_DETECT) {
            term.end().complete(leaving);
        }
        if (enlistment != null) {
            complainTo(enlistment.sender());
            if (attached) {
                watchController(enlistment.sender().path().address());
            }
        }
    }

    /** Gossip says that a member is unreachable, and not from where. */
    private void complainTo(ActorRef<Envelope> controller) {
        List<Long> accused = silentNeighbours.tick(1).stream()
                .filter(member -> !member.address().equals(controller.path().address()))
                .map(UniqueAddress::longUid)
                .toList();
        if (!accused.isEmpty()) {
            controller.tell(
                    new Envelope.Complaint(cluster.selfMember().uniqueAddress().longUid(), accused));
        }
    }

    private void watchController(Address controller) {
        controllerWatch.tick(
                joined,
                controllerSocket != null && controllerSocket.isHeld(),
                !unreachable.tick(UnreachableMembers.TICKS_TO_DETECT).isEmpty());
        if (controllerWatch.isGone()) {
            term.end().complete(Ending.UNREACHABLE);
        } else if (controllerWatch.isTimeToAsk()) {
            // A running controller that has removed this worker ignores heartbeats, but answers this with a quarantine.
            var _ = meshSystem.find(MeshSystem.plain(controller), detectionTime);
        }
    }

    private void shutOutBy(Address process) {
        if (enlistment != null
                && leaving == null
                && process.equals(enlistment.sender().path().address())) {
            term.end().complete(Ending.DECLARED_DEAD);
        }
    }

    /** A call that is on its way when this process leaves would fail, since its caller cannot know that it never arrived. */
    private void drain(CompletableFuture<Done> drained) {
        arrivals.bypassHeads();
        if (enlistment == null) {
            passedOver.complete(Done.done());
        } else {
            enlistment
                    .sender()
                    .tell(new Envelope.Draining(getContext().getSelf().narrow()));
            // The controller may be paused or gone.
            passedOver.completeOnTimeout(Done.done(), detectionTime.toNanos(), TimeUnit.NANOSECONDS);
        }
        Futures.onEnd(CompletableFuture.allOf(members.drain(), passedOver), (_, _) -> drained.complete(Done.done()));
    }

    private void shutDown(CompletableFuture<Done> stopped) {
        if (enlistment != null && leaving == null) {
            enlistment
                    .sender()
                    .tell(new Envelope.Farewell(getContext().getSelf().narrow()));
        }
        stopApplying();
        leaving = Ending.SHUT_DOWN;
        Futures.onEnd(members.stopAll(), (_, _) -> {
            term.flushOutput();
            stopped.complete(Done.done());
        });
    }
}
