import io.viceroy.Viceroy;
import io.viceroy.shard.LocalShards;
import io.viceroy.shard.Shard;
import io.viceroy.shard.ShardedVersions;
import io.viceroy.shard.Sharding;
import io.viceroy.shard.VersionSync;
import io.viceroy.wire.DType;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.HashMap;
import java.util.Map;

/** One side of state_dict.py's sync, in plain Java: {@code JavaSync ROLE FOLDER TRANSPORT TENSORS ROWS WIDTH}. */
public final class JavaSync {
    private JavaSync() {}

    public static void main(String[] arguments) throws IOException {
        boolean isTrainer = arguments[0].equals("trainer");
        Path address = Path.of(arguments[1], "address");
        Map<String, Shard> shards = new HashMap<>();
        for (int index = 0; index < Integer.parseInt(arguments[3]); index++) {
            shards.put(
                    String.valueOf(index),
                    Shard.whole(DType.BF16, Long.parseLong(arguments[4]), Long.parseLong(arguments[5])));
        }
        Viceroy.Builder builder = Viceroy.builder().transport(arguments[2]).set("deltas", "off");
        try (Viceroy node = (isTrainer ? builder.listen("127.0.0.1:0") : builder).start();
                LocalShards model = LocalShards.allocate(node, Sharding.of(shards))) {
            if (isTrainer) {
                Files.writeString(address, node.address().orElseThrow());
                train(ShardedVersions.open(node, "model", model.sharding(), set -> set.slots(1)), model);
            } else {
                serve(address, model);
            }
        }
    }

    private static void train(ShardedVersions versions, LocalShards model) {
        for (String line = IO.readln(); line != null; line = IO.readln()) {
            long step = Long.parseLong(line.split(" ")[1]);
            if (line.startsWith("fill")) {
                model.sharding().forEach((name, _) -> fill(model.tensor(name).segment(), firstWord(step, name)));
            } else if (line.startsWith("publish")) {
                versions.publish(step, model);
            }
            IO.println("done");
        }
    }

    private static void serve(Path address, LocalShards model) throws IOException {
        VersionSync sync = null;
        for (String line = IO.readln(); line != null; line = IO.readln()) {
            long step = Long.parseLong(line.split(" ")[1]);
            if (line.startsWith("load")) {
                sync = sync == null ? VersionSync.plan("model", Files.readString(address), model) : sync;
                sync.after(step - 1, Duration.ofMinutes(5));
            } else if (line.startsWith("check")) {
                model.sharding().forEach((name, _) -> check(model.tensor(name).segment(), firstWord(step, name)));
            }
            IO.println("done");
        }
    }

    private static long firstWord(long step, String name) {
        return step << 48 | Long.parseLong(name) << 32;
    }

    private static void fill(MemorySegment words, long first) {
        for (long index = 0; index < words.byteSize() / Long.BYTES; index++) {
            words.setAtIndex(ValueLayout.JAVA_LONG, index, first + index);
        }
    }

    private static void check(MemorySegment words, long first) {
        for (long index = 0; index < words.byteSize() / Long.BYTES; index++) {
            if (words.getAtIndex(ValueLayout.JAVA_LONG, index) != first + index) {
                throw new IllegalStateException("wrong bytes have arrived");
            }
        }
    }
}
