package io.viceroy.examples;

import io.viceroy.Viceroy;
import io.viceroy.mesh.ActorMesh;
import io.viceroy.mesh.Controller;
import io.viceroy.mesh.MeshShape;
import io.viceroy.mesh.ProcessMesh;
import io.viceroy.wire.RemoteTensor;
import io.viceroy.wire.ViceroyException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import org.apache.pekko.Done;
import org.apache.pekko.actor.typed.ActorRef;

/**
 * Reinforcement learning on a small language model. A Python server writes samples, two FSDP2 ranks learn from them, and
 * the server and a Java service follow each version of the weights. Halfway, a rank is killed. The ranks are respawned,
 * and take their weights back from the service. The Python side is {@code rl_loop.py}.
 */
public final class RlLoop {
    private static final int RANKS = 2;
    private static final Duration PATIENCE = Duration.ofMinutes(10);

    record Settings(String modelName, String directory) {}

    record Rollouts(RemoteTensor tokens, RemoteTensor advantages, double reward, String text) {}

    record Generate(ActorRef<Rollouts> rollouts) {}

    record Train(RemoteTensor tokens, RemoteTensor advantages, ActorRef<Done> done) {}

    record Publish(long version, ActorRef<Done> done) {}

    record Load(long version, ActorRef<Done> done) {}

    record Restore(long version, ActorRef<Done> done) {}

    record Digest(ActorRef<String> digest) {}

    record ProcessId(ActorRef<Long> id) {}

    private final ActorMesh<Record> server;
    private final List<String> digests = new ArrayList<>();
    private ActorMesh<Record> trainers;

    private RlLoop(ProcessMesh processes, Settings settings) {
        server = processes.member(RANKS).<Record>spawnPython("server", "rl_loop:Server", settings);
        trainers = processes.slice("processes", 0, RANKS).spawnPython("trainers", "rl_loop:Trainer", settings);
    }

    /** @param arguments the Python interpreter, the model's name or folder, and the number of steps */
    public static void main(String[] arguments) {
        int steps = Integer.parseInt(arguments[2]);
        try (Controller controller = Controller.builder()
                .set("timeout", PATIENCE)
                .set("mesh.start-timeout", PATIENCE)
                // Three PyTorch processes can starve a small machine. A forked process's death is known at once anyway.
                .set("mesh.detection-time", Duration.ofMinutes(2))
                .start()) {
            String directory = controller.node().address().orElseThrow().toString();
            String threads = Integer.toString(Math.ceilDiv(Runtime.getRuntime().availableProcessors(), RANKS));
            ProcessMesh processes = controller.forkPython(
                    MeshShape.of("processes", RANKS + 1),
                    Path.of(arguments[0]),
                    _ -> Map.of("OMP_NUM_THREADS", threads));
            RlLoop loop = new RlLoop(processes, new Settings(arguments[1], directory));
            loop.publish(0);
            // The service's node listens, so it offers others the version that it holds.
            try (Viceroy node = Viceroy.builder().listen("127.0.0.1:0").start();
                    PolicyService service = new PolicyService(node, directory)) {
                loop.run(steps, service);
            }
        }
        System.out.printf(
                "verified: Java and Python served the trainers' weights in all %d versions, bit for bit%n", steps + 1);
    }

    private void run(int steps, PolicyService service) {
        follow(0, service);
        for (int step = 1; step <= steps; step++) {
            Rollouts rollouts = server.callOne(Generate::new);
            if (step == steps / 2 + 1) {
                System.out.println("killing rank 1: this is planned, and so is the warning that it is lost");
                ProcessHandle rank = ProcessHandle.of(trainers.member(1).callOne(ProcessId::new))
                        .orElseThrow();
                rank.destroyForcibly();
            }
            try {
                // A roll call, so that no healthy rank enters a collective with a dead one and fails too.
                trainers.call(ProcessId::new);
                train(rollouts);
            } catch (ViceroyException lost) {
                recover(step - 1, lost);
                train(rollouts);
            }
            publish(step);
            follow(step, service);
            System.out.printf(
                    Locale.ROOT,
                    "step %d: reward %.2f, weights %.8s, \"%s\"%n",
                    step,
                    rollouts.reward,
                    digests.getLast(),
                    rollouts.text);
        }
    }

    private void train(Rollouts rollouts) {
        trainers.<Done>call(done -> new Train(rollouts.tokens, rollouts.advantages, done));
    }

    /** Both ranks start again, so that their constructors form a new process group. */
    private void recover(int version, ViceroyException lost) {
        if (lost.kind() != ViceroyException.Kind.PEER_LOST) {
            throw lost;
        }
        trainers = trainers.restart();
        trainers.<Done>call(done -> new Restore(version, done));
        check(
                "the restored ranks",
                digests.get(version),
                trainers.call(Digest::new).get(0));
        System.out.println("respawned the ranks, which restored version " + version + " from the service");
    }

    private void publish(int version) {
        trainers.<Done>call(done -> new Publish(version, done));
    }

    private void follow(int version, PolicyService service) {
        server.<Done>call(done -> new Load(version, done));
        String trained = trainers.call(Digest::new).get(0);
        if (digests.contains(trained)) {
            throw new IllegalStateException("step " + version + " has not changed the weights");
        }
        digests.add(trained);
        check("the Python server", trained, server.callOne(Digest::new));
        check("the Java service", trained, service.digest(version, PATIENCE));
    }

    private static void check(String holder, String expected, String actual) {
        if (!expected.equals(actual)) {
            throw new IllegalStateException("the weights of " + holder + " hash to " + actual + ", not " + expected);
        }
    }
}
