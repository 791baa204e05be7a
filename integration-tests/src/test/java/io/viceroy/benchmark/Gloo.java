package io.viceroy.benchmark;

import io.viceroy.testing.Command;
import java.nio.file.Path;
import java.util.List;
import java.util.NavigableMap;
import java.util.TreeMap;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;

/** PyTorch's broadcast over the hosts of a {@link Switch}, from the first. */
final class Gloo {
    private static final Path PROGRAM =
            Path.of(System.getProperty("test.root"), "integration-tests/src/test/python/gloo_broadcast.py");

    private Gloo() {}

    /** Returns the seconds until all have the model, for each of some rising numbers of readers. */
    static NavigableMap<Integer, Double> timeBroadcasts(Path python, int matrices, List<Integer> counts) {
        List<CompletableFuture<String>> outputs = IntStream.rangeClosed(0, counts.getLast())
                .mapToObj(rank -> new Command(Switch.launcherOn(rank))
                        .with(List.of("env", "GLOO_SOCKET_IFNAME=eth0", python.toString(), PROGRAM.toString()))
                        .with(List.of(Switch.addressOf(0) + ":29500", "" + rank, "" + matrices))
                        .with(counts.stream().map(String::valueOf).toList()))
                .map(command -> CompletableFuture.supplyAsync(command::run, Thread::startVirtualThread))
                .toList();
        outputs.forEach(CompletableFuture::join);
        NavigableMap<Integer, Double> seconds = new TreeMap<>();
        outputs.getFirst()
                .join()
                .lines()
                .filter(line -> line.startsWith("readers "))
                .map(line -> line.split(" ", -1))
                .forEach(words -> seconds.put(Integer.valueOf(words[1]), Double.valueOf(words[2])));
        return seconds;
    }
}
