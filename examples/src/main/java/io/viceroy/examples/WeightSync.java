package io.viceroy.examples;

import io.viceroy.mesh.ActorFactory;
import io.viceroy.mesh.ActorMesh;
import io.viceroy.mesh.Controller;
import io.viceroy.mesh.Member;
import io.viceroy.mesh.MeshShape;
import io.viceroy.mesh.ProcessMesh;
import io.viceroy.mesh.ValueMesh;
import io.viceroy.shard.LocalShards;
import io.viceroy.shard.Shard;
import io.viceroy.shard.ShardedDraft;
import io.viceroy.shard.ShardedVersions;
import io.viceroy.shard.Sharding;
import io.viceroy.shard.VersionSync;
import io.viceroy.wire.DType;
import java.time.Duration;
import java.util.Arrays;
import java.util.Map;
import java.util.stream.LongStream;
import org.apache.pekko.actor.typed.ActorRef;
import org.apache.pekko.actor.typed.Behavior;
import org.apache.pekko.actor.typed.javadsl.Behaviors;

/** Four trainers hold a model by rows, and two servers by columns. After each step, the servers pull the new version. */
public final class WeightSync {
    private static final Sharding MODEL = Sharding.of(Map.of(
            "embedding", Shard.whole(DType.I64, 1001, 256),
            "projection", Shard.whole(DType.I64, 256, 511)));
    private static final int STEPS = 5;

    record Step(long number) {}

    record Update(long number, ActorRef<Boolean> isRight) {}

    private WeightSync() {}

    public static void main(String[] arguments) {
        try (Controller controller = Controller.start()) {
            ProcessMesh processes = controller.fork(MeshShape.of("gpus", 6));
            ActorMesh<Step> trainers = processes.slice("gpus", 0, 4).spawn("trainers", Trainer.class, MODEL);
            // A mesh's nodes report their versions to the controller's directory.
            String directory = controller.node().address().orElseThrow();
            ActorMesh<Update> servers = processes.slice("gpus", 4, 6).spawn("servers", Server.class, directory);

            for (long step : LongStream.rangeClosed(1, STEPS).toArray()) {
                trainers.broadcast(new Step(step));
                ValueMesh<Boolean> right = servers.call(replyTo -> new Update(step, replyTo));
                if (right.values().contains(false)) {
                    throw new IllegalStateException("a server has wrong weights in version " + step);
                }
                System.out.println("both servers have version " + step);
            }
            System.out.println("verified: " + STEPS + " versions went from 4 ranks by rows to 2 by columns");
        }
    }

    public static final class Trainer implements ActorFactory<Sharding, Step> {
        @Override
        public Behavior<Step> create(Member member, Sharding model) {
            Sharding mine = model.rows(member.rank(), member.shape().size());
            ShardedVersions weights = ShardedVersions.open(member.node(), "weights", mine);
            return Behaviors.receiveMessage(step -> {
                try (ShardedDraft draft = weights.begin(step.number())) {
                    mine.forEach((name, shard) -> draft.tensor(name).copyFrom(weightsAt(step.number(), shard)));
                    draft.commit();
                }
                return Behaviors.same();
            });
        }
    }

    public static final class Server implements ActorFactory<String, Update> {
        @Override
        public Behavior<Update> create(Member member, String directory) {
            Sharding model = VersionSync.model(member.node(), "weights", directory);
            Sharding mine = model.columns(member.rank(), member.shape().size());
            LocalShards weights = LocalShards.allocate(member.node(), mine);
            VersionSync sync = VersionSync.plan("weights", directory, weights);
            return Behaviors.receiveMessage(update -> {
                // This waits until all four trainers have committed.
                sync.at(update.number(), Duration.ofSeconds(20));
                update.isRight().tell(mine.names().stream().allMatch(name -> holds(weights, name, update.number())));
                return Behaviors.same();
            });
        }
    }

    /** Stands in for training: each weight tells its step, its row and its column. */
    private static long[] weightsAt(long step, Shard shard) {
        long[] start = shard.start();
        long[] shape = shard.shape();
        return LongStream.range(0, shape[0] * shape[1])
                .map(index -> (step << 40) + ((start[0] + index / shape[1]) << 20) + start[1] + index % shape[1])
                .toArray();
    }

    private static boolean holds(LocalShards weights, String name, long step) {
        long[] expected = weightsAt(step, weights.sharding().shard(name));
        long[] actual = new long[expected.length];
        weights.tensor(name).copyTo(actual);
        return Arrays.equals(actual, expected);
    }
}
