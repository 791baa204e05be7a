package io.viceroy.benchmark;

import static io.viceroy.benchmark.Row.Group.ALSO;
import static io.viceroy.benchmark.Row.Group.PIECES;
import static io.viceroy.benchmark.Row.Group.SHM;
import static io.viceroy.benchmark.Row.Group.TCP;
import static io.viceroy.benchmark.Row.Group.TLS;
import static io.viceroy.benchmark.Row.Group.VERBS;
import static io.viceroy.benchmark.Scale.MICROSECONDS;
import static io.viceroy.benchmark.Scale.MILLISECONDS;
import static io.viceroy.benchmark.Scale.PERCENT_OF_A_CORE;
import static io.viceroy.benchmark.Scale.bandwidth;
import static io.viceroy.benchmark.Target.atLeast;
import static io.viceroy.benchmark.Target.atMost;
import static io.viceroy.benchmark.Target.under;
import static io.viceroy.benchmark.program.Statistic.GARBAGE;
import static io.viceroy.benchmark.program.Statistic.MEAN;
import static io.viceroy.benchmark.program.Statistic.MEDIAN;

import io.viceroy.benchmark.Nodes.Path;
import io.viceroy.benchmark.Peers.Peer;
import io.viceroy.benchmark.program.BareSocket;
import io.viceroy.benchmark.program.BareTlsSocket;
import io.viceroy.benchmark.program.Casting;
import io.viceroy.benchmark.program.Flight;
import io.viceroy.benchmark.program.Memcpy;
import io.viceroy.benchmark.program.PlainGather;
import io.viceroy.benchmark.program.Registering;
import io.viceroy.benchmark.program.Statistic;
import io.viceroy.benchmark.program.TlsFlight;
import io.viceroy.wire.DType;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.function.Function;
import java.util.stream.Stream;

/** What is measured, and the targets. */
final class Rows {
    private static final long SMALL_BYTES = 8;
    private static final long MEBIBYTE = 1 << 20;
    private static final long LARGE_BYTES = 256 * MEBIBYTE;
    private static final long PAGES = 81_920;
    private static final long PAGE_BYTES = 4096;
    private static final long ROWS = 54_784;
    private static final long ROW_BYTES = 512;
    private static final int VERBS_DEPTH = 16;
    /** An object takes at least 16 B, and the node's timers allocate a little at all times. */
    private static final Target NO_GARBAGE = under(1);

    private final Workers workers;
    private final Nodes nodes;
    private final Peers peers;
    private final Pace pace;

    Rows(Workers workers, Nodes nodes, Pace pace) {
        this.workers = workers;
        this.nodes = nodes;
        this.peers = new Peers(workers, pace);
        this.pace = pace;
    }

    List<Row> all() {
        return Stream.of(
                        tcp(),
                        tls(),
                        shm(),
                        pieces(),
                        also(),
                        new SyncRows(workers, nodes.jvmOptions(), pace).all(),
                        casts(),
                        new FabricRows(nodes, pace).all(),
                        UcxRows.all(nodes, pace),
                        new MeshRows(workers, nodes.jvmOptions(), peers, pace).all(),
                        verbs())
                .flatMap(Function.identity())
                .toList();
    }

    private Stream<Row> tcp() {
        Ucx ucx = Ucx.overTcp(pace, Ucx.FASTEST_OVER_TCP);
        return Stream.of(
                latency(TCP, Path.TCP)
                        .against(ucx.latency(SMALL_BYTES), atMost(0.91))
                        .besideEach(peers.jobs(Peers.FOR_LATENCY, MEDIAN, "read", SMALL_BYTES))
                        .beside(socket(MEDIAN, "read", SMALL_BYTES))
                        .beside(flight(pace.withLongWarmUp(), MEDIAN, SMALL_BYTES)),
                large(TCP, Path.TCP, "read")
                        .against(ucx.get(LARGE_BYTES, 1), atLeast(4))
                        .againstEach(peers.jobs(Peers.FOR_BULK, MEAN, "read", LARGE_BYTES), atLeast(1))
                        .against(socket(MEAN, "read", LARGE_BYTES), atLeast(0.9))
                        .beside(flight(pace, MEAN, LARGE_BYTES)),
                large(TCP, Path.TCP, "write")
                        .against(ucx.put(LARGE_BYTES), atLeast(1.2))
                        .againstEach(peers.jobs(Peers.FOR_BULK, MEAN, "write", LARGE_BYTES), atLeast(1))
                        .against(socket(MEAN, "write", LARGE_BYTES), atLeast(0.9)),
                new Row(
                                TCP,
                                "tcp-pages",
                                "81,920 random pages of 4 KiB",
                                bandwidth(PAGES * PAGE_BYTES),
                                nodes.job(Path.TCP, MEAN, "gather", PAGES, PAGE_BYTES, 1))
                        .against(ucx.get(PAGE_BYTES, 256).times(PAGES), atLeast(7))
                        .againstEach(peers.jobs(Peers.FOR_PAGES, MEAN, "gather", PAGES, PAGE_BYTES), atLeast(2)),
                rows(TCP, Path.TCP, 0.65),
                batch(TCP, Path.TCP),
                latest(TCP, Path.TCP),
                atomic(TCP, Path.TCP),
                notification(TCP, "tcp-notify", Path.TCP, Peer.NIXL_SMALL));
    }

    private Stream<Row> tls() {
        return Stream.of(
                latency(TLS, Path.TLS).beside(tlsSocket(MEDIAN, "read", SMALL_BYTES)),
                large(TLS, Path.TLS, "read")
                        .against(tlsSocket(MEAN, "read", LARGE_BYTES), atLeast(0.9))
                        .against(tlsFlight(), atLeast(2)),
                large(TLS, Path.TLS, "write").beside(tlsSocket(MEAN, "write", LARGE_BYTES)),
                new Row(
                                TLS,
                                "tls-streams",
                                "read of 256 MiB, on %d streams and threads".formatted(Nodes.STREAMS),
                                bandwidth(LARGE_BYTES),
                                nodes.job(Path.TLS_STREAMS, MEAN, "read", LARGE_BYTES))
                        .beside(nodes.job(Path.TLS, MEAN, "read", LARGE_BYTES).named("the default streams")),
                transferGarbage(TLS, Path.TLS));
    }

    private Stream<Row> shm() {
        Ucx ucx = Ucx.overSharedMemory(pace);
        Contender memcpy = memcpy();
        Contender nixlRead = peers.job(Peer.NIXL_SHM, MEAN, "read", LARGE_BYTES);
        return Stream.of(
                latency(SHM, Path.SHM)
                        .against(ucx.latency(SMALL_BYTES), atMost(1.67))
                        .beside(peers.job(Peer.NIXL_SHM, MEDIAN, "read", SMALL_BYTES)),
                large(SHM, Path.SHM, "read")
                        .against(ucx.get(LARGE_BYTES, 1), atLeast(1.3))
                        .beside(nixlRead)
                        .beside(memcpy),
                large(SHM, Path.SHM, "write")
                        .against(ucx.put(LARGE_BYTES), atLeast(1.3))
                        .beside(peers.job(Peer.NIXL_SHM, MEAN, "write", LARGE_BYTES))
                        .beside(memcpy),
                rows(SHM, Path.SHM, 0.45).against(plainGather(), atLeast(0.9)),
                new Row(
                                SHM,
                                "shm-first",
                                "a client's first read of 256 MiB",
                                bandwidth(LARGE_BYTES),
                                nodes.once(Path.SHM, "first-read", LARGE_BYTES))
                        .against(largeRead(Path.SHM).named("a warm read"), atLeast(0.5)),
                new Row(
                                SHM,
                                "shm-wrapped",
                                "read of 256 MiB that the owner wrapped",
                                bandwidth(LARGE_BYTES),
                                largeRead(Path.AUTO))
                        .against(largeRead(Path.SHM).named("allocated memory"), atLeast(0.6))
                        .beside(nixlRead),
                batch(SHM, Path.SHM),
                latest(SHM, Path.SHM),
                atomic(SHM, Path.SHM),
                notification(SHM, "shm-notify", Path.AUTO, Peer.NIXL_SHM));
    }

    private Row rows(Row.Group group, Path path, double shareOfContiguous) {
        return new Row(
                        group,
                        path + "-rows",
                        "54,784 random rows of 512 B",
                        bandwidth(ROWS * ROW_BYTES),
                        nodes.job(path, MEAN, "gather", ROWS, ROW_BYTES, 1))
                .against(
                        nodes.job(path, MEAN, "read", ROWS * ROW_BYTES).named("one contiguous read"),
                        atLeast(shareOfContiguous));
    }

    private Row batch(Row.Group group, Path path) {
        return new Row(
                        group,
                        path + "-batch",
                        "a batch of 256 reads of 1 MiB",
                        bandwidth(LARGE_BYTES),
                        nodes.job(path, MEAN, "reads", LARGE_BYTES / MEBIBYTE, MEBIBYTE))
                .beside(largeRead(path).named("one read of 256 MiB"));
    }

    private Row latest(Row.Group group, Path path) {
        long rows = 64;
        return new Row(
                        group,
                        path + "-latest",
                        "64 rows of 512 B from the latest version",
                        MICROSECONDS,
                        nodes.job(path, MEDIAN, "latest", rows))
                .against(nodes.job(path, MEDIAN, "gather", rows, ROW_BYTES, 1).named("a plain gather"), atMost(1.5));
    }

    private Row atomic(Row.Group group, Path path) {
        return new Row(group, path + "-atomic", "fetch-and-add", MICROSECONDS, nodes.job(path, MEDIAN, "add"))
                .against(nodes.job(path, MEDIAN, "read", SMALL_BYTES).named("a read of 8 B"), atMost(2));
    }

    /** A notification wakes a thread of the owner on any transport, so it is held against a read that does too. */
    private Row notification(Row.Group group, String name, Path path, Peer nixl) {
        return new Row(
                        group,
                        name,
                        "write of 8 B with a notification",
                        MICROSECONDS,
                        nodes.job(path, MEDIAN, "notify", SMALL_BYTES))
                .against(nodes.job(Path.TCP, MEDIAN, "read", SMALL_BYTES).named("a tcp read of 8 B"), atMost(2))
                .against(peers.job(nixl, MEDIAN, "notify", SMALL_BYTES), atMost(1));
    }

    private Contender largeRead(Path path) {
        return nodes.job(path, MEAN, "read", LARGE_BYTES);
    }

    private Contender plainGather() {
        return Contender.other("a plain C loop", Programs.lack("gcc", "gcc"), () -> {
            String library = Native.compile("plain_gather", "-shared", "-fPIC").toString();
            return workers.get("C loop", PlainGather.class, List.of(), Map.of(), library, "" + Path.SHM.tableBytes())
                    .ask(pace, MEAN, "gather", ROWS, ROW_BYTES);
        });
    }

    private Contender memcpy() {
        return Contender.other(
                "memcpy", Optional.empty(), () -> workers.single(Memcpy.class).ask(pace, MEAN, "copy", LARGE_BYTES));
    }

    private Stream<Row> casts() {
        return Stream.of(
                cast(DType.F32, DType.BF16).against(memcpy(), atLeast(0.7)),
                cast(DType.F32, DType.F16).beside(memcpy()),
                cast(DType.BF16, DType.F32).beside(memcpy()),
                cast(DType.BF16, DType.F8_E4M3).beside(memcpy()));
    }

    private Row cast(DType from, DType to) {
        String job = from + "-" + to;
        return new Row(
                Row.Group.CAST,
                job.toLowerCase(Locale.ROOT),
                "local cast of 256 MiB of %s to %s".formatted(from, to),
                bandwidth(LARGE_BYTES),
                new Contender(
                        "Viceroy",
                        () -> workers.get("casting", Casting.class, nodes.jvmOptions(), Map.of())
                                .ask(pace, MEAN, job, LARGE_BYTES),
                        Optional.empty(),
                        true));
    }

    private Stream<Row> verbs() {
        Perftest perftest = new Perftest(pace);
        return Stream.concat(
                Stream.of(
                        latency(VERBS, Path.VERBS).against(perftest.readLatency(SMALL_BYTES), atMost(1.15)),
                        new Row(
                                        VERBS,
                                        "verbs-cache",
                                        "a hit in the registration cache, 1 MiB",
                                        MICROSECONDS,
                                        registering("hit"))
                                .against(registering("register").named("registering and deregistering"), atMost(0.05))),
                Stream.of("read", "write")
                        .map(verb -> new Row(
                                        VERBS,
                                        "verbs-" + verb,
                                        "%ss of 1 MiB, %d at once".formatted(verb, VERBS_DEPTH),
                                        bandwidth(VERBS_DEPTH * MEBIBYTE),
                                        nodes.job(Path.VERBS, MEAN, verb + "s", VERBS_DEPTH, MEBIBYTE))
                                .against(
                                        perftest.stream(verb, MEBIBYTE, VERBS_DEPTH)
                                                .times(VERBS_DEPTH),
                                        atLeast(0.95))));
    }

    private Contender registering(String verb) {
        return new Contender(
                "Viceroy",
                () -> workers.single(Registering.class).ask(pace, MEAN, verb, MEBIBYTE),
                Programs.lack("qemu-system-x86_64", "qemu-system-x86"),
                true);
    }

    private Stream<Row> pieces() {
        return Stream.of(
                new Row(
                                PIECES,
                                "card-pages",
                                "Viceroy's own cost for each of 81,920 random pages",
                                Scale.each("ns", PAGES),
                                nodes.job(Path.CARD, MEAN, "gather", PAGES, PAGE_BYTES, 1))
                        .limitedTo(atMost(80)),
                new Row(
                        PIECES,
                        "card-latency",
                        "Viceroy's own cost for a blocking read of 8 B",
                        MICROSECONDS,
                        nodes.job(Path.CARD, MEDIAN, "read", SMALL_BYTES)));
    }

    private Stream<Row> also() {
        return Stream.of(
                        Stream.of(Path.TCP, Path.SHM, Path.CARD)
                                .map(path -> transferGarbage(ALSO, path).limitedTo(NO_GARBAGE)),
                        Stream.of(Path.TCP, Path.SHM, Path.CARD).map(this::pieceGarbage),
                        Stream.of(threads(Path.TCP, 20_000), threads(Path.SHM, 1_000_000)),
                        Stream.of(Path.TCP, Path.SHM, Path.CARD).map(this::tenfold),
                        Stream.of(Path.TCP, Path.SHM).map(this::idle))
                .flatMap(Function.identity());
    }

    private Row latency(Row.Group group, Path path) {
        return new Row(
                group,
                path + "-latency",
                "blocking read of 8 B",
                MICROSECONDS,
                nodes.job(path, MEDIAN, "read", SMALL_BYTES));
    }

    private Row large(Row.Group group, Path path, String verb) {
        return new Row(
                group,
                path + "-" + verb,
                verb + " of 256 MiB",
                bandwidth(LARGE_BYTES),
                nodes.job(path, MEAN, verb, LARGE_BYTES));
    }

    private Row transferGarbage(Row.Group group, Path path) {
        return new Row(
                group,
                path + "-garbage",
                "heap for each blocking transfer",
                Scale.each("B", 2),
                nodes.job(path, GARBAGE, "write-read", PAGE_BYTES));
    }

    private Row pieceGarbage(Path path) {
        long pieces = 10_000;
        return new Row(
                        ALSO,
                        path + "-batch-garbage",
                        "heap for each piece of a batch",
                        Scale.each("B", pieces),
                        nodes.job(path, GARBAGE, "mixed", pieces, ROW_BYTES))
                .limitedTo(NO_GARBAGE);
    }

    private Row threads(Path path, long reads) {
        return new Row(
                        ALSO,
                        path + "-threads",
                        "1,000 virtual threads reading rows of 512 B",
                        Scale.rate(reads),
                        nodes.job(path, MEAN, "threads", 1000, reads, ROW_BYTES))
                .against(nodes.job(path, MEAN, "threads", 1, reads, ROW_BYTES).named("one thread"), atLeast(1));
    }

    /** Both sides go through the same rows, so that the caches favour neither. */
    private Row tenfold(Path path) {
        long rows = 100_000;
        return new Row(
                        ALSO,
                        path + "-tenfold",
                        "100,000 random rows of 512 B",
                        MILLISECONDS,
                        nodes.job(path, MEAN, "gather", rows, ROW_BYTES, 1))
                .against(
                        nodes.job(path, MEAN, "gather", rows, ROW_BYTES, 10)
                                .times(0.1)
                                .named("10,000 rows"),
                        atMost(12));
    }

    private Row idle(Path path) {
        return new Row(ALSO, path + "-idle", "an idle node's share of a core", PERCENT_OF_A_CORE, nodes.idle(path))
                .limitedTo(under(2));
    }

    private Contender socket(Statistic statistic, String verb, long bytes) {
        return Contender.other(
                "bare socket",
                Optional.empty(),
                () -> workers.pair(BareSocket.class, List.of(), LARGE_BYTES).ask(pace, statistic, verb, bytes));
    }

    private Contender tlsSocket(Statistic statistic, String verb, long bytes) {
        return Contender.other(
                "bare TLS socket",
                Optional.empty(),
                () -> workers.pair(BareTlsSocket.class, List.of(), LARGE_BYTES)
                        .ask(pace.withLongWarmUp(), statistic, verb, bytes));
    }

    private Contender tlsFlight() {
        return Contender.other(
                "Arrow Flight, TLS",
                Optional.empty(),
                () -> workers.pair(TlsFlight.class, Flight.JVM_OPTIONS, LARGE_BYTES)
                        .ask(pace.withLongWarmUp(), MEAN, "read", LARGE_BYTES));
    }

    private Contender flight(Pace flightPace, Statistic statistic, long bytes) {
        return Contender.other(
                "Arrow Flight",
                Optional.empty(),
                () -> workers.pair(Flight.class, Flight.JVM_OPTIONS, LARGE_BYTES)
                        .ask(flightPace, statistic, "read", bytes));
    }
}
