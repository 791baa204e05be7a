package io.viceroy.internal.protocol;

import io.viceroy.wire.Access;
import io.viceroy.wire.DType;
import io.viceroy.wire.Layout;
import io.viceroy.wire.RemoteTensor;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.UUID;

/** A message of every type, and one around every type of connection info, remote key and grant. */
final class Examples {
    private static final UUID ID = UUID.fromString("00010203-0405-0607-0809-0a0b0c0d0e0f");
    private static final UUID CHANNEL = UUID.fromString("10111213-1415-1617-1819-1a1b1c1d1e1f");
    private static final UUID SECRET = UUID.fromString("f0f1f2f3-f4f5-f6f7-f8f9-fafbfcfdfeff");
    private static final String NONCE = "a1".repeat(Message.NONCE_BYTES);
    private static final String PROOF = "b2".repeat(Message.PROOF_BYTES);
    private static final Problem PROBLEM = new Problem("NOT_FOUND", "no such name");
    private static final RemoteTensor HANDLE = new RemoteTensor(
            "trainer-0:7400", SECRET, ID, "größe", 5L << 32, Access.READ, Layout.of(DType.BF16, 5, 1L << 31));

    private Examples() {}

    static Map<String, Message> all() {
        Map<String, Message> all = new LinkedHashMap<>();
        all.put("hello", new Message.Hello(1, 2, List.of("later"), "42@host", NONCE, 15_000));
        all.put("challenge", new Message.Challenge(1, List.of("later"), NONCE, 15_000));
        all.put("proof", new Message.Proof(List.of(PROOF)));
        all.put("welcome", new Message.Welcome(PROOF, SECRET, Access.READ_WRITE, List.of("verbs", "tcp")));
        all.put("goodbye", new Message.Goodbye(PROBLEM));
        all.put("heartbeat", new Message.Heartbeat());
        all.put("lookup", new Message.Lookup(1, "größe"));
        all.put("found", new Message.Found(1, HANDLE));
        all.put("list", new Message.ListNames(2, ""));
        all.put("listing", new Message.Listing(2, List.of(HANDLE.slice("::-2, 8:")), true));
        all.put("get-stats", new Message.GetStats(3));
        all.put("stats", new Message.Stats(3, Map.of("peers", 2L, "bytes_read", 1L << 40)));
        all.put("connect-tcp", new Message.Connect(4, CHANNEL, new ConnectionInfo.Tcp(SECRET), List.of()));
        all.put("connected-tcp-tls", new Message.Connected(4, new ConnectionInfo.TlsTcp(SECRET, "ab".repeat(32))));
        all.put("connected-shm", new Message.Connected(4, new ConnectionInfo.Shm(4242, 17, SECRET, 19, 64)));
        all.put(
                "connected-verbs",
                new Message.Connected(
                        4,
                        new ConnectionInfo.Verbs(17, 0xABCDEF, "00000000000000000000ffffc0000201", 3, 4096, 16, null)));
        all.put(
                "connect-verbs-to-card",
                new Message.Connect(
                        4,
                        CHANNEL,
                        new ConnectionInfo.Verbs(
                                17,
                                1,
                                "00000000000000000000ffffc0000202",
                                0,
                                1024,
                                16,
                                new ConnectionInfo.Verbs.Path("mlx5_0", 104, 3, List.of(0x8001))),
                        List.of("mlx5_1")));
        all.put("list-cards", new Message.ListCards(3, "verbs"));
        all.put("cards", new Message.Cards(3, List.of("mlx5_0", "mlx5_1")));
        all.put("get-sample", new Message.GetSample(3));
        all.put(
                "connected-fabric",
                new Message.Connected(
                        4, new ConnectionInfo.Fabric("tcp;ofi_rxm", "lo", "02001ce87f000001", Access.READ, 0, -3)));
        all.put(
                "connect-ucx",
                new Message.Connect(
                        4, CHANNEL, new ConnectionInfo.Ucx(SECRET, true, "192.0.2.1", "00decade"), List.of()));
        all.put("connected-ucx", new Message.Connected(4, new ConnectionInfo.Ucx(SECRET, true, "", "00c0ffee")));
        all.put("attach", new Message.Attach(5, CHANNEL, List.of(ID)));
        all.put("attached-tcp", granted(new RemoteKey.Tcp(7, -2, false)));
        all.put("attached-tcp-signals", granted(new RemoteKey.Tcp(7, -2, true)));
        all.put("attached-process-memory", granted(new RemoteKey.ProcessMemory(0x7F00_0000_1000L)));
        all.put("attached-shm", granted(new RemoteKey.Shm(18, SECRET, 4096, Access.READ)));
        all.put("attached-verbs", granted(new RemoteKey.Verbs(0x7F00_0000_1000L, 0xFFFF_FF01L)));
        all.put("attached-fabric", granted(new RemoteKey.Fabric(0, -4, 1L << 33, Access.READ_WRITE)));
        all.put("attached-ucx", granted(new RemoteKey.Ucx(SECRET, 0x7F00_0000_1000L, "0100", Access.READ)));
        all.put(
                "attached-ipc",
                new Message.Attached(
                        5,
                        List.of(new Grant.Granted(
                                ID,
                                new RemoteKey.Ipc("cuda", "0000:3B:00.0", "c0da", 0x7F00_0020_0000L, 512, Access.READ),
                                4096,
                                Access.READ,
                                "cuda:0 memory is shared by IPC",
                                List.of()))));
        all.put(
                "attached-near-cards",
                new Message.Attached(
                        5,
                        List.of(new Grant.Granted(ID, new RemoteKey.Verbs(4096, 7), 4096, Access.READ)
                                .near(List.of("mlx5_3")))));
        all.put("attached-unreachable", new Message.Attached(5, List.of(new Grant.Unreachable(ID, "on the heap"))));
        all.put("attached-denied", new Message.Attached(5, List.of(new Grant.Denied(ID, PROBLEM))));
        all.put("revoke", new Message.Revoke(CHANNEL, List.of(ID)));
        all.put("release", new Message.Release(CHANNEL, List.of(ID)));
        all.put("retire", new Message.Retire(6, CHANNEL));
        all.put("retired", new Message.Retired(6));
        all.put("failed", new Message.Failed(7, PROBLEM));
        all.put("open-signals", new Message.OpenSignals(8));
        all.put("signals-opened", new Message.SignalsOpened(8, CHANNEL));
        all.put("notify", new Message.Notify(9, ID, -7));
        all.put("fetch-and-add", new Message.FetchAndAdd(10, ID, 1L << 33, -1));
        all.put("compare-and-swap", new Message.CompareAndSwap(11, ID, 8, Long.MIN_VALUE, Long.MAX_VALUE));
        all.put("applied", new Message.Applied(11, Long.MIN_VALUE));
        all.put("describe", new Message.Describe(12, "weights", 1024));
        all.put("described", described());
        all.put("described-lent", describedLent());
        all.put("list-versions", new Message.ListVersions(13, ID));
        all.put("versions", new Message.Versions(13, List.of(41L, 1L << 40)));
        all.put("pin", new Message.Pin(14, ID, 42, Long.MAX_VALUE, true));
        all.put("pinned", new Message.Pinned(14, 1L << 40, 1, -0x0123_4567_89AB_CDEFL));
        all.put("unpin", new Message.Unpin(14));
        Roster roster = new Roster(CHANNEL, 1024);
        all.put("get-run", new Message.GetRun(15, ID, roster));
        all.put(
                "get-deltas",
                new Message.GetDeltas(16, ID, true, 41, 1 << 16, List.of(new Edge(List.of(8L, 6L), 1, 3))));
        all.put("deltas", new Message.Deltas(16, HANDLE));
        all.put("deltas-none", new Message.Deltas(16, null));
        all.put("run", new Message.Run(15, -5, 1L << 40, List.of(new Commit(42, 1L << 33, true)), List.of(roster)));
        addDirectory(all);
        return all;
    }

    private static void addDirectory(Map<String, Message> all) {
        Entry.Publisher rank = new Entry.Publisher(
                ID,
                "weights",
                "trainer-0:7400",
                SECRET,
                new Entry.Shards(CHANNEL, SECRET),
                null,
                1L << 40,
                42,
                List.of(new Commit(42, 1L << 33, false)));
        Relay relay = new Relay(ID, CHANNEL, HANDLE, -7, HANDLE, 291, HANDLE);
        VersionId version = new VersionId(SECRET, 42, 65_536);
        all.put("report-publisher", new Message.Report(16, rank));
        all.put(
                "report-reader",
                new Message.Report(
                        16,
                        new Entry.Reader(
                                ID,
                                "weights",
                                version,
                                1L << 33,
                                SECRET,
                                CHANNEL,
                                relay,
                                Entry.Progress.KEEPING_UP,
                                List.of(SECRET),
                                List.of(CHANNEL))));
        all.put("withdraw", new Message.Withdraw(17, ID));
        all.put("reported", new Message.Reported(16, List.of(relay)));
        all.put("recheck", new Message.Recheck(ID));
        all.put("relay-read", new Message.RelayRead(true));
        all.put("locate", new Message.Locate(18, "weights", -1, 2000, false));
        all.put(
                "located",
                new Message.Located(
                        18,
                        new Whereabouts(
                                5,
                                List.of(new Whereabouts.Rank(rank, 1)),
                                false,
                                List.of(new Whereabouts.Relayed(version, 1L << 33, List.of(relay))))));
        all.put("located-no-news", new Message.Located(18, null));
        all.put("referred", new Message.Referred(18, "controller:7400"));
        all.put("list-sets", new Message.ListSets(19, ""));
        all.put(
                "sets",
                new Message.Sets(
                        19,
                        List.of(new SetSummary(
                                "weights", List.of(41L, 42L), List.of("trainer-0:7400"), List.of("server-3:7400"))),
                        false,
                        "controller:7400"));
    }

    private static Message described() {
        RemoteTensor stamps =
                new RemoteTensor("trainer-0:7400", SECRET, ID, null, 8, Access.READ, Layout.of(DType.I64, 1));
        RemoteTensor slot =
                new RemoteTensor("trainer-0:7400", SECRET, CHANNEL, null, 124, Access.READ, Layout.of(DType.U8, 124));
        Layout layout = slot.bytes(64, 60).reshape(DType.F32, 3, 5).layout();
        return new Message.Described(12, stamps, List.of(slot), List.of(new Placement("w", layout)), false);
    }

    private static Message describedLent() {
        RemoteTensor stamps =
                new RemoteTensor("trainer-0:7400", SECRET, ID, null, 8, Access.READ, Layout.of(DType.I64, 1));
        RemoteTensor storage =
                new RemoteTensor("trainer-0:7400", SECRET, CHANNEL, "w", 124, Access.READ, Layout.of(DType.U8, 124));
        return new Message.DescribedLent(
                12, stamps, List.of(storage.bytes(64, 60).reshape(DType.F32, 3, 5)), false);
    }

    private static Message granted(RemoteKey key) {
        return new Message.Attached(5, List.of(new Grant.Granted(ID, key, 1L << 33, Access.READ_WRITE)));
    }
}
