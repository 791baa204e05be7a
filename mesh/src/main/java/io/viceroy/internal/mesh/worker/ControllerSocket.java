package io.viceroy.internal.mesh.worker;

import io.viceroy.internal.mesh.messaging.MeshSystem;
import io.viceroy.internal.mesh.protocol.Envelope;
import io.viceroy.internal.net.Connector;
import io.viceroy.internal.net.PolledSocket;
import io.viceroy.internal.text.Address;
import java.io.IOException;
import java.net.Socket;
import java.net.SocketTimeoutException;
import java.net.StandardSocketOptions;
import java.nio.channels.SocketChannel;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import jdk.net.ExtendedSocketOptions;
import org.apache.pekko.actor.typed.ActorRef;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Distinguishes a paused controller from a dead one, which heartbeats cannot. It is an idle connection to the controller's
 * port. The controller's kernel answers its keep-alive probes through any pause, and closes it when the process ends.
 * Thread-safe.
 */
final class ControllerSocket implements AutoCloseable {
    private static final Logger log = LoggerFactory.getLogger(ControllerSocket.class);
    private static final int PROBES = 4;
    private static final int QUESTIONS = 5;
    private static final int MILLIS_BETWEEN_LOOKS = 2_000;
    private static final int MOST_SECONDS_BETWEEN_PROBES = 32_767;
    private static final Duration REDIAL_PAUSE = Duration.ofMillis(500);

    private final MeshSystem meshSystem;
    private final ActorRef<Envelope> controller;
    private final Address address;
    private final Duration detectionTime;
    private final CompletableFuture<Boolean> firstHeld = new CompletableFuture<>();
    private final Thread keeper;
    private volatile boolean held;

    ControllerSocket(MeshSystem meshSystem, ActorRef<Envelope> controller, Duration detectionTime) {
        this.meshSystem = meshSystem;
        this.controller = controller;
        this.address = MeshSystem.plain(controller.path().address());
        this.detectionTime = detectionTime;
        this.keeper = Thread.ofVirtual().name("viceroy-controller-socket").unstarted(this::keep);
    }

    /** The result completes once a pause of the controller would be safe. */
    CompletableFuture<?> start() {
        keeper.start();
        return firstHeld;
    }

    /** Returns whether the controller's process exists and its host can be reached. */
    boolean isHeld() {
        return held;
    }

    private void keep() {
        try {
            while (true) {
                hold();
                Thread.sleep(REDIAL_PAUSE);
            }
        } catch (InterruptedException _) {
            // It was closed.
        }
    }

    private void hold() throws InterruptedException {
        int rejections = meshSystem.tls().rejectionsOf(address);
        try (Socket socket = new PolledSocket(new Connector<>(address, detectionTime, this::probeWhileIdle)
                .connect()
                .socket())) {
            // Another controller may have taken the port over.
            if (findInbox().equals(controller)) {
                held = true;
                firstHeld.complete(true);
                awaitEnd(socket, rejections);
            }
        } catch (IOException | ExecutionException | RuntimeException e) {
            log.debug("No connection to the controller at {}", address, e);
        } finally {
            held = false;
        }
    }

    /** Whatever broke this socket may have broken Artery's too, which loses a question. Any of the answers will do. */
    private ActorRef<Envelope> findInbox() throws ExecutionException, InterruptedException {
        CompletableFuture<ActorRef<Envelope>> answer = meshSystem.find(address, detectionTime);
        while (true) {
            try {
                return answer.get(detectionTime.toNanos() / QUESTIONS, TimeUnit.NANOSECONDS);
            } catch (TimeoutException _) {
                answer = answer.applyToEither(meshSystem.find(address, detectionTime), inbox -> inbox);
            }
        }
    }

    /** Also returns once the two have no token in common. The controller is then silent too, and must not pass for paused. */
    private void awaitEnd(Socket socket, int rejections) throws IOException {
        socket.setSoTimeout(MILLIS_BETWEEN_LOOKS);
        while (meshSystem.tls().rejectionsOf(address) == rejections) {
            try {
                var _ = socket.getInputStream().read();
                return;
            } catch (SocketTimeoutException _) {
                // The controller's process still exists.
            }
        }
    }

    private SocketChannel probeWhileIdle(SocketChannel socket) throws IOException {
        int seconds = Math.clamp(detectionTime.toSeconds() / (PROBES + 1), 1, MOST_SECONDS_BETWEEN_PROBES);
        return socket.setOption(ExtendedSocketOptions.TCP_KEEPIDLE, seconds)
                .setOption(ExtendedSocketOptions.TCP_KEEPINTERVAL, seconds)
                .setOption(ExtendedSocketOptions.TCP_KEEPCOUNT, PROBES)
                .setOption(StandardSocketOptions.SO_KEEPALIVE, true);
    }

    @Override
    public void close() {
        keeper.interrupt();
    }
}
