package io.viceroy.benchmark;

import io.viceroy.benchmark.program.Client;
import io.viceroy.benchmark.program.Owner;
import io.viceroy.benchmark.program.Statistic;
import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.Callable;
import java.util.stream.Stream;

/** Viceroy as a contender: for each path an owner and a client, in JVMs of their own. */
final class Nodes {
    /** As many as a node uses beyond loopback. */
    static final int STREAMS = 4;

    private static final String ENCRYPTED = "encryption=required";

    enum Path {
        TCP("tcp", 512 << 20),
        TLS("tcp", 512 << 20, ENCRYPTED),
        /** Encrypted, and striped over connections that each have a thread. */
        TLS_STREAMS("tcp", 512 << 20, ENCRYPTED, "tcp.streams=" + STREAMS, "progress-threads=" + STREAMS),
        SHM("shm", 512 << 20),
        /** The default transport, to an owner whose table is its program's own memory. */
        AUTO("auto", 512 << 20),
        UCX("ucx", 16 << 20),
        VERBS("verbs", 16 << 20),
        FABRIC("fabric:tcp", 16 << 20),
        /** Verbs, on a card that does nothing. */
        CARD("verbs", 512 << 20);

        private final String transport;
        private final long tableBytes;

        @SuppressWarnings("ImmutableEnumChecker") // The list is immutable.
        private final List<String> settings;

        Path(String transport, long tableBytes, String... settings) {
            this.transport = transport;
            this.tableBytes = tableBytes;
            this.settings = List.of(settings);
        }

        long tableBytes() {
            return tableBytes;
        }

        @Override
        public String toString() {
            return name().toLowerCase(Locale.ROOT).replace('_', '-');
        }
    }

    /** The kernel counts a process's time in hundredths of a second. */
    private static final int IDLE_SLICES = 4;

    private final Workers workers;
    private final List<String> jvmOptions;
    private final Pace pace;

    Nodes(Workers workers, List<String> jvmOptions, Pace pace) {
        this.workers = workers;
        this.jvmOptions = jvmOptions;
        this.pace = pace;
    }

    List<String> jvmOptions() {
        return jvmOptions;
    }

    Contender job(Path path, Statistic statistic, String job, long... numbers) {
        return contender(path, () -> client(path).ask(pace(path), statistic, job, numbers));
    }

    /** Returns the time of a job that cannot be repeated without its reset. */
    Contender once(Path path, String job, long... numbers) {
        return contender(path, () -> client(path).ask(Pace.ONCE, Statistic.MEAN, job, numbers));
    }

    /** Returns the share of a core that the busier of two connected nodes takes, in its whole process. */
    Contender idle(Path path) {
        return contender(path, () -> {
            Worker client = client(path);
            Worker owner = owner(path);
            Thread.sleep(pace.slice());
            long start = System.nanoTime();
            Duration clientBefore = client.cpuTime();
            Duration ownerBefore = owner.cpuTime();
            Thread.sleep(pace.slice().multipliedBy(IDLE_SLICES));
            long busyNanos = Math.max(
                    client.cpuTime().minus(clientBefore).toNanos(),
                    owner.cpuTime().minus(ownerBefore).toNanos());
            return (double) busyNanos / (System.nanoTime() - start);
        });
    }

    private Contender contender(Path path, Callable<Double> cost) {
        Optional<String> lack = switch (path) {
            case TCP, TLS, TLS_STREAMS, SHM, AUTO -> Optional.empty();
            case UCX -> Ucx.overTcp(pace).lack();
            case VERBS -> Programs.lack("qemu-system-x86_64", "qemu-system-x86");
            case FABRIC -> FabricRows.lack();
            case CARD -> IdleCard.lack();
        };
        return new Contender("Viceroy", cost, lack, true);
    }

    private Worker owner(Path path) throws IOException {
        return workers.get(
                path + " owner",
                Owner.class,
                jvmOptions(path),
                environment(path),
                path.transport,
                "" + path.tableBytes,
                String.valueOf(path == Path.AUTO));
    }

    private Worker client(Path path) throws IOException {
        return workers.get(
                path + " client",
                Client.class,
                jvmOptions(path),
                environment(path),
                path.transport,
                owner(path).greeting(),
                String.valueOf(path != Path.CARD));
    }

    /** The JDK's AES-GCM is slow until the JIT compiler has compiled it. */
    private Pace pace(Path path) {
        return path.settings.contains(ENCRYPTED) ? pace.withLongWarmUp() : pace;
    }

    /** The user's options come last, so that they win. */
    private List<String> jvmOptions(Path path) {
        return Stream.concat(path.settings.stream().map(setting -> "-Dviceroy." + setting), jvmOptions.stream())
                .toList();
    }

    private static Map<String, String> environment(Path path) throws IOException {
        return switch (path) {
            case CARD -> IdleCard.environment();
            case UCX -> Ucx.libraryOverTcp();
            default -> Map.of();
        };
    }
}
