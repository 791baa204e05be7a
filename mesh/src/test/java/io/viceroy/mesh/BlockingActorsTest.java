package io.viceroy.mesh;

import static io.viceroy.mesh.Rig.expect;
import static org.assertj.core.api.Assertions.assertThat;

import io.viceroy.internal.mesh.config.MeshConfig;
import io.viceroy.internal.mesh.worker.Subprocesses;
import io.viceroy.internal.mesh.worker.Worker;
import io.viceroy.wire.ViceroyException.Kind;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import org.apache.pekko.actor.typed.ActorRef;
import org.apache.pekko.actor.typed.Behavior;
import org.apache.pekko.actor.typed.javadsl.Behaviors;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** Actors that hold their threads. The worker runs in this JVM, so that a test can let them go. */
class BlockingActorsTest {
    private static final Semaphore GATE = new Semaphore(0);

    private final BlockingQueue<String> terms = new LinkedBlockingQueue<>();

    record Pass(boolean thenThrow, ActorRef<Long> thread) {}

    /** Takes a permit to start, and one for each message. */
    static final class Gated implements ActorFactory<Void, Pass> {
        @Override
        public Behavior<Pass> create(Member member, Void none) {
            return Behaviors.setup(_ -> {
                GATE.acquire();
                return Behaviors.receiveMessage(pass -> {
                    GATE.acquire();
                    if (pass.thenThrow) {
                        throw new IllegalStateException("as asked");
                    }
                    pass.thread.tell(Thread.currentThread().threadId());
                    return Behaviors.same();
                });
            });
        }
    }

    @BeforeEach
    void shutTheGate() {
        GATE.drainPermits();
    }

    @Test
    void aMemberKeepsItsThreadAndAStopWaitsForItHoweverOftenItIsTried() throws Exception {
        try (Worker worker = worker(Map.of("dispatchers.members.thread-pool-executor.keep-alive-time", "1ms"));
                Controller controller = Rig.controller().start()) {
            GATE.release(3);
            ActorMesh<Pass> actor = spawn(controller, worker);
            long thread = actor.callOne(replyTo -> new Pass(false, replyTo));
            Thread.sleep(50);
            assertThat(actor.<Long>callOne(replyTo -> new Pass(false, replyTo))).isEqualTo(thread);

            var last = actor.<Long>callOneAsync(replyTo -> new Pass(false, replyTo));
            ActorMesh<Pass> hasty = actor.withTimeout(Duration.ofMillis(200));
            expect(Kind.TIMEOUT, hasty::stop);
            expect(Kind.TIMEOUT, hasty::stop);
            GATE.release();
            actor.stop();
            assertThat(Rig.await(last)).isEqualTo(thread);
        }
    }

    @Test
    void aMemberThatFailsAsItIsStoppedIsReportedAndCannotComeBack() throws Exception {
        try (Worker worker = worker(Map.of());
                Controller controller = Rig.controller().start()) {
            GATE.release();
            ActorMesh<Pass> actor = spawn(controller, worker);
            Rig.Heard heard = new Rig.Heard();
            actor.onFailure(heard);
            Pass fatal = new Pass(true, controller.system().ignoreRef());
            actor.broadcast(fatal);
            Thread stopping = Thread.startVirtualThread(actor::stop);
            expect(Kind.CLOSED, () -> {
                while (stopping.isAlive()) {
                    actor.broadcast(fatal);
                }
            });

            expect(Kind.CLOSED, () -> actor.respawn(0));

            GATE.release();
            assertThat(heard.next().reason()).contains("as asked");
            assertThat(stopping.join(Rig.PATIENCE)).isTrue();
        }
    }

    @Test
    @Tag("lab")
    void aWorkerServesAgainAfterAnActorThatWouldNeverStop() throws Exception {
        try (Worker worker = worker(Map.of("mesh.detection-time", "4s"))) {
            try (Controller first = Rig.controller().start()) {
                GATE.release();
                spawn(first, worker).broadcast(new Pass(false, first.system().ignoreRef()));
            }
            assertThat(terms.poll(Rig.PATIENCE.toSeconds(), TimeUnit.SECONDS)).contains("released this worker");
            try (Controller second = Rig.controller().start()) {
                GATE.release(2);
                assertThat(spawn(second, worker).<Long>callOne(replyTo -> new Pass(false, replyTo)))
                        .isPositive();
            }
        }
    }

    @Test
    @Tag("lab")
    void theLossOfAMemberThatWasSlowToSpawnAgainIsReported() throws Exception {
        try (Controller controller =
                Rig.controller().set("mesh.start-timeout", "8s").start()) {
            Rig.Heard heard = new Rig.Heard();
            try (Worker worker = worker(Map.of())) {
                GATE.release(2);
                ActorMesh<Pass> actor = spawn(controller, worker);
                actor.onFailure(heard);
                actor.broadcast(new Pass(true, controller.system().ignoreRef()));
                assertThat(heard.next().processDied()).isFalse();

                expect(Kind.TIMEOUT, () -> actor.respawn(0));
                GATE.release(2);
                assertThat(actor.<Long>callOne(replyTo -> new Pass(false, replyTo)))
                        .isPositive();
            }
            assertThat(heard.next().processDied()).isTrue();
        }
    }

    private Worker worker(Map<String, Object> settings) {
        Worker worker = new Worker(
                MeshConfig.of(settings, getClass().getClassLoader()), Subprocesses.ofActorsThreads(), null, terms::add);
        Thread.startVirtualThread(worker::serve);
        return worker;
    }

    private static ActorMesh<Pass> spawn(Controller controller, Worker worker) {
        return controller
                .attach(MeshShape.of("hosts", 1), List.of(worker.address().toString()))
                .spawn("gated", Gated.class);
    }
}
