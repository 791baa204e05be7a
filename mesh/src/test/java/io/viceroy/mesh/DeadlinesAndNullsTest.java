package io.viceroy.mesh;

import static io.viceroy.mesh.Rig.await;
import static io.viceroy.mesh.Rig.expect;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatNullPointerException;

import io.viceroy.Deadline;
import io.viceroy.wire.ViceroyException.Kind;
import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.time.Duration;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.pekko.actor.typed.ActorRef;
import org.assertj.core.api.ThrowableAssert.ThrowingCallable;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

/** The mesh's own timeouts are a day here, so only a deadline ends a wait. */
@Timeout(120)
class DeadlinesAndNullsTest {
    private static final MeshShape ONE = MeshShape.of("hosts", 1);

    private static Puppet.Command unanswered(ActorRef<Integer> replyTo) {
        return new Puppet.Hold(Set.of(0), replyTo);
    }

    private static LocalWorker worker;
    private static Controller controller;
    private static ProcessMesh processes;
    private static ActorMesh<Puppet.Command> puppet;

    @BeforeAll
    static void start() {
        worker = new LocalWorker(Map.of());
        controller = Rig.controller()
                .set("timeout", "1d")
                .set("mesh.start-timeout", "1d")
                .start();
        processes = controller.attach(ONE, List.of(worker.address()));
        puppet = Puppet.spawn(processes);
    }

    @AfterAll
    static void close() {
        controller.close();
        worker.close();
    }

    @Test
    void aProcessWithoutPythonRefusesAPythonClassAtOnce() {
        assertThat(expect(Kind.MISUSE, () -> processes.spawnPython("trainers", "training:Trainer")))
                .hasMessageContaining("its process has no Python");
    }

    private static Deadline soon() {
        return Deadline.in(Duration.ofMillis(20));
    }

    @Test
    void aDeadlineEndsEveryKindOfCall() {
        expect(Kind.TIMEOUT, () -> soon().run(() -> puppet.call(DeadlinesAndNullsTest::unanswered)));
        expect(Kind.TIMEOUT, () -> soon().run(() -> puppet.choose(DeadlinesAndNullsTest::unanswered)));
        expect(
                Kind.TIMEOUT,
                () -> soon().call(() -> puppet.stream(DeadlinesAndNullsTest::unanswered))
                        .toList());
        expect(Kind.TIMEOUT, () -> await(soon().call(() -> puppet.callOneAsync(DeadlinesAndNullsTest::unanswered))));
        expect(Kind.TIMEOUT, () -> await(soon().call(() -> puppet.chooseAsync(DeadlinesAndNullsTest::unanswered))));
    }

    @Test
    void afterTheDeadlineNothingIsSentButStoppingWorks() {
        Deadline passed = Deadline.in(Duration.ZERO);
        ActorMesh<Puppet.Command> other = Puppet.spawn(processes);

        expect(Kind.TIMEOUT, () -> passed.run(() -> other.broadcast(new Puppet.Note(1))));
        expect(Kind.TIMEOUT, () -> passed.run(() -> Puppet.spawn(processes)));
        assertThat(other.<List<Integer>>callOne(Puppet.Notes::new)).isEmpty();

        passed.run(other::stop);
        expect(Kind.CLOSED, () -> Puppet.identify(other));
    }

    @Test
    void aDeadlineEndsTheWaitForProcesses() throws IOException {
        try (ServerSocket silent = new ServerSocket(0, 8, InetAddress.getLoopbackAddress())) {
            String address = "127.0.0.1:" + silent.getLocalPort();
            assertThat(expect(Kind.TIMEOUT, () -> soon().run(() -> controller.attach(ONE, List.of(address)))))
                    .hasMessageContaining("no worker answers at " + address);
        }
        assertThat(expect(Kind.TIMEOUT, () -> soon().run(() -> controller.fork(ONE))))
                .hasMessageContaining("did not start within");
    }

    @Test
    @SuppressWarnings("NullAway")
    void aNullIsNamed() {
        Map<String, ThrowingCallable> calls = Map.ofEntries(
                Map.entry("shape", () -> controller.fork(null)),
                Map.entry("the environment of rank 0", () -> controller.fork(ONE, _ -> null)),
                Map.entry(
                        "HOME in the environment of rank 0",
                        () -> controller.fork(ONE, _ -> Collections.singletonMap("HOME", null))),
                Map.entry("the address of rank 0", () -> controller.attach(ONE, Collections.singletonList(null))),
                Map.entry("address", () -> processes.respawn(0, null)),
                Map.entry("factory", () -> processes.spawn("puppets", null)),
                Map.entry("request", () -> puppet.call(null)),
                Map.entry(
                        "the function that makes the message for puppets returned null", () -> puppet.call(_ -> null)),
                Map.entry("timeout", () -> puppet.withTimeout(null)),
                Map.entry("dimension", () -> puppet.select(null, 0)),
                Map.entry("newName", () -> puppet.rename("hosts", null)),
                Map.entry("the value of rank 1", () -> ValueMesh.of(MeshShape.of("hosts", 2), Arrays.asList(1, null))),
                Map.entry("file", () -> Controller.builder().tokenFile(null)));

        calls.forEach((name, call) ->
                assertThatNullPointerException().isThrownBy(call).withMessage(name));
    }
}
