package io.viceroy.examples;

import static io.viceroy.examples.Network.POINTS;
import static io.viceroy.examples.Network.WEIGHTS;

import io.viceroy.Viceroy;
import io.viceroy.mesh.ActorFactory;
import io.viceroy.mesh.ActorMesh;
import io.viceroy.mesh.Controller;
import io.viceroy.mesh.Member;
import io.viceroy.mesh.MeshShape;
import io.viceroy.mesh.ProcessMesh;
import io.viceroy.mesh.ValueMesh;
import io.viceroy.tensor.Tensor;
import io.viceroy.wire.Access;
import io.viceroy.wire.DType;
import io.viceroy.wire.RemoteTensor;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;
import java.util.Locale;
import org.apache.pekko.actor.typed.ActorRef;
import org.apache.pekko.actor.typed.Behavior;
import org.apache.pekko.actor.typed.javadsl.Behaviors;
import org.jspecify.annotations.Nullable;

/**
 * Trains a small network on four worker processes. At each step, each worker reads the weights from the controller's
 * memory and writes its gradient there. The messages carry only "step" and a loss.
 *
 * <p>It forks the workers. Given a {@code HOST:PORT}, it listens there for four of {@code viceroy worker --join} instead.
 */
public final class ParameterServer {
    private static final int WORKERS = 4;
    private static final int STEPS = 300;
    private static final double RATE = 1.0;

    record Parameters(RemoteTensor weights, RemoteTensor gradients) {}

    record Step(ActorRef<Double> loss) {}

    /** Learns from its own share of the points, and fills its own row of the gradients. */
    static final class Learner implements ActorFactory<Parameters, Step> {
        @Override
        public Behavior<Step> create(Member member, Parameters server) {
            Viceroy node = member.node();
            int share = POINTS / member.shape().size();
            double[] weights = new double[WEIGHTS];
            double[] gradient = new double[WEIGHTS];
            Tensor in = node.wrap(MemorySegment.ofArray(weights), DType.F64, WEIGHTS);
            Tensor out = node.wrap(MemorySegment.ofArray(gradient), DType.F64, WEIGHTS);
            return Behaviors.receiveMessage(step -> {
                node.read(server.weights(), in);
                double loss = Network.learn(weights, member.rank() * share, share, gradient);
                node.write(out, server.gradients().select(0, member.rank()));
                step.loss().tell(loss);
                return Behaviors.same();
            });
        }
    }

    private ParameterServer() {}

    public static void main(String[] arguments) {
        double[] weights = trainOnWorkers(arguments.length == 0 ? null : arguments[0]);
        double[] expected = trainAlone();
        for (int i = 0; i < WEIGHTS; i++) {
            // The sums differ in their order, and so in their last bits.
            if (!(Math.abs(weights[i] - expected[i]) < 1e-9)) {
                throw new IllegalStateException("weight " + i + " is " + weights[i] + ", not " + expected[i]);
            }
        }
        System.out.println("verified: " + WORKERS + " workers reached the weights of one process");
    }

    private static double[] trainOnWorkers(@Nullable String address) {
        double[] current = Network.initialWeights();
        try (Controller controller = address == null
                ? Controller.start()
                : Controller.builder().listen(address).start()) {
            Viceroy node = controller.node();
            Tensor weights = node.allocate(DType.F64, WEIGHTS);
            Tensor gradients = node.allocate(DType.F64, WORKERS, WEIGHTS);
            Parameters server = new Parameters(
                    node.export(weights).handle(),
                    node.export(gradients, Access.READ_WRITE).handle());
            MeshShape shape = MeshShape.of("workers", WORKERS);
            ProcessMesh processes = address == null ? controller.fork(shape) : controller.accept(shape);
            ActorMesh<Step> learners = processes.spawn("learners", Learner.class, server);

            double[] gradient = new double[WEIGHTS];
            for (int step = 0; step <= STEPS; step++) {
                weights.copyFrom(current);
                ValueMesh<Double> losses = learners.call(Step::new);
                for (int rank = 0; rank < WORKERS; rank++) {
                    gradients.select(0, rank).copyTo(gradient);
                    descend(current, gradient);
                }
                if (step % 100 == 0) {
                    double loss = losses.values().stream().reduce(0.0, Double::sum);
                    System.out.printf(Locale.ROOT, "step %d: loss %.4f%n", step, loss);
                }
            }
        }
        return current;
    }

    private static double[] trainAlone() {
        double[] weights = Network.initialWeights();
        double[] gradient = new double[WEIGHTS];
        for (int step = 0; step <= STEPS; step++) {
            Network.learn(weights, 0, POINTS, gradient);
            descend(weights, gradient);
        }
        return weights;
    }

    private static void descend(double[] weights, double[] gradient) {
        Arrays.setAll(weights, i -> weights[i] - RATE * gradient[i]);
    }
}
