package io.viceroy.benchmark;

import io.viceroy.benchmark.program.Statistic;
import io.viceroy.testing.Needs;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Stream;

/**
 * The contenders that are driven from Python. Each runs in a network namespace that has only loopback, so that it can
 * neither reach another host nor be reached. Some poll without pause, so all are stopped between their turns.
 */
final class Peers {
    /** A program with one choice of settings. Over tcp, the best for small messages are not the best for large ones. */
    enum Peer {
        NIXL_SMALL("NIXL", "nixl_peer.py", "small"),
        NIXL_LARGE("NIXL", "nixl_peer.py", "large"),
        NIXL_SHM("NIXL", "nixl_peer.py", "shm"),
        MOONCAKE_SMALL("Mooncake", "mooncake_peer.py", "small"),
        MOONCAKE_LARGE("Mooncake", "mooncake_peer.py", "large"),
        MONARCH("Monarch", "monarch_peer.py", "transfers"),
        MONARCH_CALLS("Monarch", "monarch_peer.py", "calls"),
        GLOO_SMALL("Gloo", "gloo_peer.py", "small"),
        GLOO_LARGE("Gloo", "gloo_peer.py", "large");

        private final String title;
        private final String program;
        private final String mode;

        Peer(String title, String program, String mode) {
            this.title = title;
            this.program = program;
            this.mode = mode;
        }
    }

    // For each kind of work over tcp, every peer with the settings that do it fastest.
    static final List<Peer> FOR_LATENCY = List.of(Peer.NIXL_SMALL, Peer.MOONCAKE_SMALL, Peer.MONARCH, Peer.GLOO_SMALL);
    static final List<Peer> FOR_BULK = List.of(Peer.NIXL_LARGE, Peer.MOONCAKE_LARGE, Peer.MONARCH, Peer.GLOO_LARGE);
    static final List<Peer> FOR_PAGES = List.of(Peer.NIXL_SMALL, Peer.MOONCAKE_SMALL, Peer.MONARCH, Peer.GLOO_LARGE);

    private static final Path SOURCES = Needs.projectRoot().resolve("integration-tests/src/test/python/peers");
    private static final Path REQUIREMENTS = SOURCES.resolve("requirements.txt");
    private static final Path ENVIRONMENT = Cache.folder("peers");
    private static final Path PYTHON = ENVIRONMENT.resolve("bin/python");
    /** A copy of the requirements, made once they are installed. */
    private static final Path INSTALLED = ENVIRONMENT.resolve("requirements.txt");

    private static final List<String> ON_LOOPBACK_ONLY =
            List.of("unshare", "--map-root-user", "--net", "sh", "-c", "ip link set lo up && exec \"$@\"", "sh");

    private final Workers workers;
    private final Pace pace;
    private final Optional<String> lack = lack();

    Peers(Workers workers, Pace pace) {
        this.workers = workers;
        // There is no compiler to wait for, only connections and page faults.
        this.pace = new Pace(pace.slice(), pace.slice().dividedBy(2));
    }

    static void install() throws IOException {
        if (isInstalled()) {
            return;
        }
        // The PyTorch that pip would choose brings gigabytes of CUDA. This one is shared with bin/test-python.
        Path pytorch = Cache.installConda("pytorch-cpu=2.13", "python=3.12");
        System.err.printf("Fetching NIXL, Mooncake and Monarch with pip into %s...%n", ENVIRONMENT);
        Programs.run(
                List.of(
                        pytorch.resolve("bin/python").toString(),
                        "-m",
                        "venv",
                        "--clear",
                        "--system-site-packages",
                        ENVIRONMENT.toString()),
                Map.of());
        Programs.run(
                List.of(
                        PYTHON.toString(),
                        "-m",
                        "pip",
                        "install",
                        "--quiet",
                        "--no-deps",
                        "--no-compile",
                        "--only-binary=:all:",
                        "--requirement=" + REQUIREMENTS),
                Map.of());
        Files.copy(REQUIREMENTS, INSTALLED);
    }

    Stream<Contender> jobs(List<Peer> peers, Statistic statistic, String verb, long... numbers) {
        return peers.stream().map(peer -> job(peer, statistic, verb, numbers));
    }

    Contender job(Peer peer, Statistic statistic, String verb, long... numbers) {
        return Contender.other(peer.title, lack, () -> {
            Worker worker = workers.get(peer.title + " " + peer.mode, () -> program(peer));
            worker.resume();
            try {
                return worker.ask(pace, statistic, verb, numbers);
            } finally {
                worker.pause();
            }
        });
    }

    private static ProcessBuilder program(Peer peer) {
        List<String> words = new ArrayList<>(ON_LOOPBACK_ONLY);
        words.addAll(List.of(PYTHON.toString(), SOURCES.resolve(peer.program).toString(), peer.mode));
        return Programs.builder(
                words,
                Map.of("PYTHONPYCACHEPREFIX", ENVIRONMENT.resolve("bytecode").toString()));
    }

    private static Optional<String> lack() {
        if (!isInstalled()) {
            return Optional.of(
                    "NIXL, Mooncake, Monarch and Gloo are missing. To fetch them into %s, run: bin/benchmark --install"
                            .formatted(ENVIRONMENT));
        }
        return Programs.lack("unshare", "util-linux")
                .or(() -> Programs.lack("ip", "iproute2"))
                .or(() -> Programs.lack("kill", "procps"));
    }

    private static boolean isInstalled() {
        try {
            return Files.isExecutable(PYTHON) && Files.mismatch(REQUIREMENTS, INSTALLED) < 0;
        } catch (IOException _) {
            return false;
        }
    }
}
