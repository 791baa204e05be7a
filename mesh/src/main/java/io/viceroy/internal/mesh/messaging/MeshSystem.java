package io.viceroy.internal.mesh.messaging;

import io.viceroy.Viceroy;
import io.viceroy.ViceroyExtension;
import io.viceroy.internal.mesh.config.MeshConfig;
import io.viceroy.internal.mesh.protocol.Envelope;
import io.viceroy.internal.mesh.tls.MeshTls;
import io.viceroy.internal.runtime.concurrent.Futures;
import io.viceroy.internal.runtime.failure.Failures;
import io.viceroy.internal.text.Address;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import org.apache.pekko.Done;
import org.apache.pekko.actor.BootstrapSetup;
import org.apache.pekko.actor.CoordinatedShutdown;
import org.apache.pekko.actor.PoisonPill;
import org.apache.pekko.actor.setup.ActorSystemSetup;
import org.apache.pekko.actor.setup.Setup;
import org.apache.pekko.actor.typed.ActorRef;
import org.apache.pekko.actor.typed.ActorSystem;
import org.apache.pekko.actor.typed.Behavior;
import org.apache.pekko.actor.typed.DispatcherSelector;
import org.apache.pekko.actor.typed.Extension;
import org.apache.pekko.actor.typed.ExtensionId;
import org.apache.pekko.actor.typed.javadsl.Adapter;
import org.apache.pekko.actor.typed.javadsl.Behaviors;
import org.apache.pekko.event.Logging;
import org.apache.pekko.remote.RemoteTransportException;
import org.apache.pekko.remote.artery.tcp.SSLEngineProviderSetup;
import org.slf4j.LoggerFactory;

/** What every process of a mesh has, controller or worker: an actor system, a codec for messages, and a router for calls. */
public final class MeshSystem implements Extension {
    public static final DispatcherSelector DISPATCHER = DispatcherSelector.fromConfig("viceroy.dispatchers.actors");

    private static final DispatcherSelector WITH_THE_NETWORK =
            DispatcherSelector.fromConfig("pekko.remote.default-remote-dispatcher");
    private static final String SYSTEM = "viceroy";
    private static final String INBOX = "mesh";
    private static final Duration TIME_FOR_STREAMS = Duration.ofSeconds(2);
    private static final Duration TIME_TO_CLOSE = Duration.ofMinutes(1);
    private static final Duration REVIEW_INTERVAL = Duration.ofSeconds(1);
    private static final ExtensionId<MeshSystem> ID = new ExtensionId<>() {
        @Override
        public MeshSystem createExtension(ActorSystem<?> system) {
            return new MeshSystem(system);
        }
    };

    /** Hands the extension what was made before its actor system. */
    private static final class TlsSetup extends Setup {
        final MeshTls tls;

        TlsSetup(MeshTls tls) {
            this.tls = tls;
        }
    }

    private final ActorSystem<?> system;
    private final ValueCodec codec;
    private final CallRouter router;
    private final CompletableFuture<ActorRef<Object>> ownInbox = new CompletableFuture<>();

    private MeshSystem(ActorSystem<?> system) {
        this.system = system;
        this.codec = new ValueCodec(system, this);
        this.router = new CallRouter();
    }

    public static MeshSystem of(ActorSystem<?> system) {
        return ID.apply(system);
    }

    /** Starts an actor system that listens, and its node. */
    public static MeshSystem start(MeshConfig config, boolean isController) {
        // SLF4J warns if Pekko's threads race to start it.
        var _ = LoggerFactory.getILoggerFactory();
        config.checkPort();
        MeshTls tls = new MeshTls(config);
        ActorSystem<?> system;
        try {
            system = ActorSystem.create(
                    Behaviors.empty(),
                    SYSTEM,
                    ActorSystemSetup.create(
                            BootstrapSetup.create(config.forPekko(isController)).withClassloader(config.loader()),
                            SSLEngineProviderSetup.create(_ -> tls),
                            new TlsSetup(tls)));
        } catch (RemoteTransportException e) {
            throw new ViceroyException(
                    Kind.REFUSED, "cannot listen on " + config.listen() + ": " + Failures.words(e), e);
        }
        boundShutdown(system);
        MeshSystem meshSystem = of(system);
        try {
            ViceroyExtension.get(system);
        } catch (RuntimeException e) {
            meshSystem.close();
            throw e;
        }
        system.systemActorOf(DroppedMessages.create(meshSystem.router), "dropped-messages", DISPATCHER);
        var _ = system.scheduler()
                .scheduleWithFixedDelay(
                        REVIEW_INTERVAL,
                        REVIEW_INTERVAL,
                        tls::reviewPeers,
                        system.dispatchers().lookup(DispatcherSelector.blocking()));
        return meshSystem;
    }

    /**
     * Artery waits for its streams without limit, and now and then an outbound one under TLS never ends.
     * Pekko 2 has a setting for this, {@code shutdown-streams-timeout}.
     */
    private static void boundShutdown(ActorSystem<?> system) {
        Runnable endStreams = () -> {
            // Pekko would log an error for each message that it can no longer send. The users' actors have stopped.
            system.classicSystem()
                    .eventStream()
                    .setLogLevel(Logging.levelFor("off").get().asInt());
            system.classicSystem().actorSelection("/system/Materializers/*").tell(PoisonPill.getInstance(), null);
        };
        CoordinatedShutdown.get(system)
                .addTask(CoordinatedShutdown.PhaseBeforeActorSystemTerminate(), "bound-streams", () -> {
                    var _ = system.scheduler().scheduleOnce(TIME_FOR_STREAMS, endStreams, system.executionContext());
                    return CompletableFuture.completedFuture(Done.done());
                });
    }

    /** Starts the actor that takes this process's envelopes. */
    public ActorRef<Object> open(Behavior<Object> behavior) {
        ActorRef<Object> inbox = system.systemActorOf(behavior, INBOX, WITH_THE_NETWORK);
        router.open(inbox.narrow());
        ownInbox.complete(inbox);
        return inbox;
    }

    public ActorRef<Object> inbox() {
        return ownInbox.resultNow();
    }

    /** Asks the process at an address for its inbox. Unlike a plain message, this also reaches one that has restarted. */
    public CompletableFuture<ActorRef<Envelope>> find(Address process, Duration timeout) {
        return Adapter.toClassic(system)
                .actorSelection(inboxPath(process))
                .resolveOne(timeout)
                .<ActorRef<Envelope>>thenApply(Adapter::toTyped)
                .toCompletableFuture();
    }

    static String inboxPath(Address process) {
        return "pekko://%s@%s/system/%s".formatted(SYSTEM, process, INBOX);
    }

    public Viceroy node() {
        return ViceroyExtension.get(system).node();
    }

    /** Returns the address that others dial. */
    public Address address() {
        return plain(system.address());
    }

    public static Address plain(org.apache.pekko.actor.Address address) {
        return Address.parse(
                address.getHost().orElseThrow() + ":" + address.getPort().orElseThrow());
    }

    public ActorSystem<?> system() {
        return system;
    }

    public MeshTls tls() {
        return system.settings().setup().get(TlsSetup.class).orElseThrow().tls;
    }

    public ValueCodec codec() {
        return codec;
    }

    public CallRouter router() {
        return router;
    }

    public Duration timeout() {
        return system.settings().config().getDuration("viceroy.timeout");
    }

    public void close() {
        system.terminate();
        Futures.awaitUninterruptibly(
                system.getWhenTerminated().toCompletableFuture(),
                TIME_TO_CLOSE,
                () -> new ViceroyException(
                        Kind.TIMEOUT, "an actor did not stop within " + Failures.words(TIME_TO_CLOSE)));
    }
}
