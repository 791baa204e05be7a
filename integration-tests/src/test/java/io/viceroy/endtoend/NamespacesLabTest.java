package io.viceroy.endtoend;

import static io.viceroy.rig.Cable.FAR;
import static io.viceroy.rig.Cable.NEAR;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.viceroy.Viceroy;
import io.viceroy.cli.Main;
import io.viceroy.mesh.ActorFactory;
import io.viceroy.mesh.ActorMesh;
import io.viceroy.mesh.Controller;
import io.viceroy.mesh.Member;
import io.viceroy.mesh.MemberFailure;
import io.viceroy.mesh.MeshShape;
import io.viceroy.mesh.ValueMesh;
import io.viceroy.rig.Cable;
import io.viceroy.tensor.Tensor;
import io.viceroy.testing.Command;
import io.viceroy.wire.RemoteTensor;
import java.io.BufferedReader;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import java.util.stream.Stream;
import org.apache.pekko.actor.typed.ActorRef;
import org.apache.pekko.actor.typed.Behavior;
import org.apache.pekko.actor.typed.javadsl.Behaviors;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** One mesh over two network namespaces that a virtual cable joins, with no set-up but a home folder in common. */
@Tag("lab")
class NamespacesLabTest {
    private static final List<String> WORKERS = List.of(NEAR + ":7401", FAR + ":7401");
    static final List<String> FLAGS = Stream.concat(
                    Command.JVM_FLAGS.stream(),
                    Stream.of(
                            "-XX:TieredStopAtLevel=1",
                            "-XX:+UseSerialGC",
                            "-XX:-UsePerfData",
                            "-Dviceroy.transport=tcp"))
            .toList();

    @Test
    void aMeshSpansThemAndOutlivesACutCable(@TempDir Path folder) throws IOException {
        String output = Cable.run(folder, Command.java(FLAGS, Scenario.class));

        assertThat(output).contains("Starting afresh, as the controller cannot be reached", "all is well");
    }

    sealed interface Job {}

    record Offer(ActorRef<RemoteTensor> replyTo) implements Job {}

    /** Asks another member for its tensor, and reads it. */
    record Fetch(ActorMesh<Job> from, ActorRef<String> replyTo) implements Job {}

    /** Its tensor holds the name of its network namespace. */
    static final class Resident implements ActorFactory<Void, Job> {
        @Override
        public Behavior<Job> create(Member member, Void none) {
            Viceroy node = member.node();
            return Behaviors.receiveMessage(job -> {
                switch (job) {
                    case Offer offer -> {
                        byte[] name = namespace().getBytes(UTF_8);
                        Tensor tensor = node.allocate(name.length);
                        tensor.copyFrom(name);
                        offer.replyTo.tell(node.export(tensor).handle());
                    }
                    case Fetch fetch -> fetch.replyTo.tell(read(node, fetch.from.callOne(Offer::new)));
                }
                return Behaviors.same();
            });
        }
    }

    /** The controller, in the near namespace. */
    static final class Scenario {
        public static void main(String[] arguments) throws Exception {
            Process near = worker(List.of(), WORKERS.get(0));
            Process far = worker(List.of("ip", "netns", "exec", "far"), WORKERS.get(1));
            try (Controller controller =
                    Controller.builder().listen(NEAR + ":0").start()) {
                ActorMesh<Job> residents =
                        controller.attach(MeshShape.of("hosts", 2), WORKERS).spawn("residents", Resident.class);
                BlockingQueue<MemberFailure> failures = new LinkedBlockingQueue<>();
                residents.onFailure(failures::add);
                assertSpansBoth(controller, residents);

                Command.of("ip", "link", "set", "near", "down").run();
                assertThat(failures.poll(1, TimeUnit.MINUTES))
                        .extracting(MemberFailure::rank)
                        .isEqualTo(1);
                assertThat(read(controller.node(), residents.member(0).callOne(Offer::new)))
                        .isEqualTo(namespace());
                BufferedReader said = far.inputReader();
                System.out.println(said.lines()
                        .filter(line -> line.startsWith("Starting afresh"))
                        .findFirst()
                        .orElseThrow());

                Command.of("ip", "link", "set", "near", "up").run();
                residents.respawn(1);
                assertSpansBoth(controller, residents);
                assertThat(failures).isEmpty();
            }
            for (Process worker : List.of(near, far)) {
                worker.toHandle().destroy();
                assertThat(worker.waitFor()).isZero();
            }
            System.out.println("all is well");
        }

        private static void assertSpansBoth(Controller controller, ActorMesh<Job> residents) throws IOException {
            ValueMesh<String> names = residents.call(Offer::new).map(handle -> read(controller.node(), handle));
            assertThat(names.get(0)).isEqualTo(namespace()).isNotEqualTo(names.get(1));
            for (int rank = 0; rank < 2; rank++) {
                ActorMesh<Job> other = residents.member(1 - rank);
                assertThat(residents.member(rank).<String>callOne(replyTo -> new Fetch(other, replyTo)))
                        .isEqualTo(names.get(1 - rank));
            }
        }

        private static Process worker(List<String> launcher, String address) throws IOException {
            Command command = new Command(launcher)
                    .with(Command.java(FLAGS, Main.class, "worker", "--listen", address)
                            .words());
            return new ProcessBuilder(command.words()).redirectErrorStream(true).start();
        }
    }

    private static String namespace() throws IOException {
        return Files.readSymbolicLink(Path.of("/proc/self/ns/net")).toString();
    }

    private static String read(Viceroy node, RemoteTensor handle) {
        try (Tensor tensor = node.read(handle)) {
            byte[] name = new byte[(int) handle.exportByteSize()];
            tensor.copyTo(name);
            return new String(name, UTF_8);
        }
    }
}
