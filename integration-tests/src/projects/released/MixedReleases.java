import io.viceroy.Draft;
import io.viceroy.Export;
import io.viceroy.Peer;
import io.viceroy.Snapshot;
import io.viceroy.Versions;
import io.viceroy.Viceroy;
import io.viceroy.shard.LocalShards;
import io.viceroy.shard.Shard;
import io.viceroy.shard.ShardedDraft;
import io.viceroy.shard.ShardedVersions;
import io.viceroy.shard.Sharding;
import io.viceroy.shard.VersionSync;
import io.viceroy.tensor.Tensor;
import io.viceroy.wire.Access;
import io.viceroy.wire.DType;
import io.viceroy.wire.RemoteTensor;
import io.viceroy.wire.ViceroyException;
import java.lang.foreign.Arena;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.locks.LockSupport;

/**
 * An owner and a client that bin/check-release compiles against the release, and runs on the jars of either commit. The owner
 * prints its address, and the client reads it from its input.
 */
public final class MixedReleases {
    private static final Duration LONG = Duration.ofSeconds(60);
    private static final Sharding MODEL = Sharding.of(Map.of("w", Shard.whole(DType.I64, 4)));

    private MixedReleases() {}

    /** Takes the role, and the transport. */
    public static void main(String[] arguments) {
        Viceroy.Builder builder = Viceroy.builder().transport(arguments[1]).token("a secret of both");
        if (arguments[0].equals("owner")) {
            try (Viceroy owner = builder.listen("127.0.0.1:0").start()) {
                serve(owner);
            }
        } else {
            try (Viceroy client = builder.start()) {
                use(client, client.peer(IO.readln()));
            }
        }
    }

    private static void serve(Viceroy owner) {
        Tensor table = owner.allocate(DType.I64, 3, 1 << 18);
        table.setLong(7, 1, 5);
        Export export = owner.publish("table", table, Access.READ_WRITE);
        Export inbox = owner.publish("inbox", owner.allocate(0), Access.READ_WRITE);
        Tensor wrapped = owner.wrap(Arena.global().allocate(8, 8), DType.I64);
        wrapped.setLong(5);
        owner.publish("wrapped", wrapped);
        Versions versions = owner.versions("weights").tensor("w", DType.I64).open();
        ShardedVersions shards = ShardedVersions.open(owner, "shards", MODEL);
        try (ShardedDraft draft = shards.begin(4)) {
            draft.tensor("w").setLong(44, 3);
            draft.commit();
        }
        IO.println(owner.address().orElseThrow());

        inbox.awaitNotifications(1, 1, LONG);
        check("the written and added value", table.getLong(2, 5), 10);
        export.drop();
        try (Draft draft = versions.begin(9)) {
            draft.tensor("w").setLong(99);
            draft.commit();
        }
        // The client's link ends when it is done.
        while (owner.stats().get("peers") > 0) {
            LockSupport.parkNanos(10_000_000);
        }
    }

    private static void use(Viceroy client, Peer owner) {
        RemoteTensor table = owner.lookup("table");
        Tensor row = client.read(table.select(0, 1));
        check("the value that was read", row.getLong(5), 7);
        client.write(row, table.select(0, 2));
        check(
                "the value before the atomic",
                client.fetchAndAdd(table.select(0, 2).select(0, 5), 3),
                7);

        check("the wrapped value", client.read(owner.lookup("wrapped")).getLong(), 5);

        LocalShards mine = LocalShards.allocate(client, MODEL.rows(1, 2));
        check(
                "the version of the shards",
                VersionSync.plan("shards", List.of(owner.address()), mine).latest(LONG),
                4);
        check("the shard's value", mine.tensor("w").getLong(1), 44);

        client.sendNotification(owner.lookup("inbox"), 1);
        try (Snapshot snapshot = owner.versions("weights").after(0, LONG)) {
            check("the version's value", snapshot.read("w").getLong(), 99);
        }
        try {
            client.read(table);
            throw new AssertionError("a dropped handle works");
        } catch (ViceroyException e) {
            if (e.kind() != ViceroyException.Kind.STALE_HANDLE) {
                throw e;
            }
        }
    }

    private static void check(String what, long actual, long expected) {
        if (actual != expected) {
            throw new AssertionError(what + " is " + actual + ", not " + expected);
        }
    }
}
