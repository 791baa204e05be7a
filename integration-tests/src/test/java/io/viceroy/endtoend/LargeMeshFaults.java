package io.viceroy.endtoend;

import static org.assertj.core.api.Assertions.assertThat;

import io.viceroy.cli.Main;
import io.viceroy.mesh.ActorFactory;
import io.viceroy.mesh.ActorMesh;
import io.viceroy.mesh.Controller;
import io.viceroy.mesh.Member;
import io.viceroy.mesh.MemberFailure;
import io.viceroy.mesh.MeshShape;
import io.viceroy.rig.Cable;
import io.viceroy.testing.Command;
import io.viceroy.testing.Needs;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Objects;
import java.util.Random;
import java.util.Set;
import java.util.TreeSet;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.apache.pekko.actor.typed.ActorRef;
import org.apache.pekko.actor.typed.Behavior;
import org.apache.pekko.actor.typed.javadsl.Behaviors;

/** What {@code bin/mesh-faults} runs: each worker in a network namespace of its own, around a controller that routes. */
public final class LargeMeshFaults {
    private static final int PORT = 7401;
    private static final String SILENT = "stopped answering";
    private static final List<String> FLAGS = Stream.concat(
                    NamespacesLabTest.FLAGS.stream(), Stream.of("-Xmx96m", "-Dviceroy.mesh.start-timeout=10m"))
            .toList();

    /** A link for each worker, where one bridge could fill the kernel's table of neighbours. */
    private static final String ADD_HOST = """
            set -e
            ip netns add host$1
            ip link add name link$1 type veth peer name eth0 netns host$1
            ip address add 10.78.$1.1/24 dev link$1
            ip link set link$1 up
            ip -n host$1 address add 10.78.$1.2/24 dev eth0
            for link in lo eth0; do ip -n host$1 link set $link up; done
            ip -n host$1 route add default via 10.78.$1.1
            echo 1 >/proc/sys/net/ipv4/ip_forward
            """;

    private record Report(MemberFailure failure, long nanos) {}

    static final class Roll implements ActorFactory<Void, ActorRef<Integer>> {
        @Override
        public Behavior<ActorRef<Integer>> create(Member member, Void none) {
            return Behaviors.receiveMessage(replyTo -> {
                replyTo.tell(member.rank());
                return Behaviors.same();
            });
        }
    }

    private final List<Process> workers = new ArrayList<>();
    private final BlockingQueue<Report> reports = new LinkedBlockingQueue<>();
    private final Set<Integer> living = new TreeSet<>();

    private final Duration detectionTime;

    private LargeMeshFaults(Duration detectionTime) {
        this.detectionTime = detectionTime;
    }

    /** Takes the number of workers, the detection time in seconds, and an empty folder. */
    public static void main(String[] arguments) {
        Needs.command("nft");
        System.out.print(
                Cable.run(Path.of(arguments[2]), Command.java(FLAGS, Inside.class, arguments[0], arguments[1])));
    }

    static final class Inside {
        public static void main(String[] arguments) throws Exception {
            Duration detectionTime = Duration.ofSeconds(Integer.parseInt(arguments[1]));
            // The end of this process ends its namespace, and so all workers.
            try (Controller controller = Controller.builder()
                    .listen(Cable.NEAR + ":7400")
                    .set("mesh.detection-time", detectionTime)
                    .start()) {
                new LargeMeshFaults(detectionTime).run(controller, Integer.parseInt(arguments[0]));
            }
        }
    }

    private void run(Controller controller, int size) throws Exception {
        long start = System.nanoTime();
        for (int rank = 0; rank < size; rank++) {
            // The more workers, the more the controller has to do, and it would have a host of its own.
            Command.of("sh", "-c", ADD_HOST, "sh", "" + rank).run();
            workers.add(startWorker(rank, controller.address(), size / 4));
        }
        ActorMesh<ActorRef<Integer>> roll =
                controller.accept(MeshShape.of("hosts", size)).spawn("roll", Roll.class);
        roll.onFailure(failure -> reports.add(new Report(failure, System.nanoTime())));
        assertThat(roll.<Integer>call(replyTo -> replyTo)).containsExactlyElementsOf(living);
        System.out.printf("%d workers joined and answered in %.0f s%n", size, (System.nanoTime() - start) / 1e9);
        assertNoMoreReports(roll);

        workers.get(2).destroyForcibly();
        assertThat(nextReport().failure.rank()).isEqualTo(2);
        start = System.nanoTime();
        workers.set(2, startWorker(2, controller.address(), size / 4));
        roll.respawn(2);
        System.out.printf(
                "A new worker at a dead one's address took over in %.0f s%n", (System.nanoTime() - start) / 1e9);
        assertNoMoreReports(roll);

        inflict("one worker receives from nobody", SILENT, List.of(0), roll, rank -> dropAtItsPort(rank, ""));
        inflict(
                "one worker receives only from the controller",
                "cut off from other workers",
                List.of(1),
                roll,
                rank -> dropAtItsPort(rank, "ip saddr != 10.78." + rank + ".1"));
        // More than the nine that any one member watches.
        List<Integer> many = new ArrayList<>(living);
        Collections.shuffle(many, new Random(size));
        many.subList(Math.max(size / 2, 10), many.size()).clear();
        inflict(
                many.size() + " workers are killed at once",
                SILENT,
                many,
                roll,
                rank -> workers.get(rank).destroyForcibly());
    }

    private Process startWorker(int rank, String controller, int niceness) throws IOException {
        String listen = "10.78." + rank + ".2:" + PORT;
        Command worker = Command.of("nice", "-n", "" + niceness, "ip", "netns", "exec", "host" + rank)
                .with(Command.java(
                                FLAGS,
                                Main.class,
                                "worker",
                                "--join",
                                controller,
                                "--rank",
                                "" + rank,
                                "--listen",
                                listen)
                        .words())
                .with(List.of("--set", "mesh.detection-time=" + detectionTime.toSeconds() + "s"));
        living.add(rank);
        return new ProcessBuilder(worker.words())
                .redirectErrorStream(true)
                .redirectOutput(ProcessBuilder.Redirect.DISCARD)
                .start();
    }

    /** Artery sends on the connections that a process has dialed, so the worker can still send. */
    private static void dropAtItsPort(int rank, String from) {
        String rules = "add table ip fault; add chain ip fault in { type filter hook input priority 0; };"
                + " add rule ip fault in %s tcp dport %d drop".formatted(from, PORT);
        Command.of("ip", "netns", "exec", "host" + rank, "nft", rules).run();
    }

    private void inflict(
            String what,
            String reason,
            List<Integer> victims,
            ActorMesh<ActorRef<Integer>> roll,
            Consumer<Integer> fault)
            throws InterruptedException {
        victims.forEach(fault);
        long start = System.nanoTime();
        List<Report> heard = new ArrayList<>();
        while (heard.size() < victims.size()) {
            heard.add(nextReport());
        }
        Duration slowest =
                Duration.ofNanos(heard.stream().mapToLong(Report::nanos).max().orElseThrow() - start);
        System.out.printf(
                "When %s, the last report takes %.1f s: %s%n",
                what, slowest.toMillis() / 1e3, heard.getLast().failure.getMessage());
        assertThat(heard).map(report -> report.failure.rank()).containsExactlyInAnyOrderElementsOf(victims);
        assertThat(heard).allMatch(report -> report.failure.reason().endsWith(reason));
        assertThat(slowest).isLessThan(detectionTime);
        living.removeAll(victims);
        assertNoMoreReports(roll);
    }

    private Report nextReport() throws InterruptedException {
        return Objects.requireNonNull(
                reports.poll(2 * detectionTime.toSeconds(), TimeUnit.SECONDS), "a report is missing");
    }

    private void assertNoMoreReports(ActorMesh<ActorRef<Integer>> roll) throws InterruptedException {
        assertThat(reports.poll(detectionTime.toSeconds(), TimeUnit.SECONDS)).isNull();
        for (int rank : living) {
            assertThat(roll.member(rank).<Integer>callOne(replyTo -> replyTo)).isEqualTo(rank);
        }
        System.out.printf(
                "%d s later, %d workers answer and no other is reported%n", detectionTime.toSeconds(), living.size());
    }
}
