package io.viceroy.soak;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.io.Serializable;
import java.lang.management.ManagementFactory;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Stream;

/**
 * What a process holds.
 *
 * @param privateMebibytes resident, with the whole heap
 * @param sharedMebibytes resident in its own slabs and in those of peers
 */
record Footprint(long privateMebibytes, long sharedMebibytes, long liveHeapKibibytes, long descriptors, long threads)
        implements Serializable {
    private static final Path SELF = Path.of("/proc/self");
    private static final int SAMPLES = 5;

    /** Returns the least of each figure over a second of work, which leaves out what is only passing. */
    static Footprint ofThisProcess() throws IOException, InterruptedException {
        Footprint least = now();
        for (int sample = 1; sample < SAMPLES; sample++) {
            Thread.sleep(250);
            Footprint next = now();
            least = new Footprint(
                    Math.min(least.privateMebibytes, next.privateMebibytes),
                    Math.min(least.sharedMebibytes, next.sharedMebibytes),
                    Math.min(least.liveHeapKibibytes, next.liveHeapKibibytes),
                    Math.min(least.descriptors, next.descriptors),
                    Math.min(least.threads, next.threads));
        }
        return least;
    }

    private static Footprint now() throws IOException {
        System.gc();
        long heapBytes = ManagementFactory.getMemoryPoolMXBeans().stream()
                .filter(pool -> pool.getCollectionUsage() != null)
                .mapToLong(pool -> pool.getCollectionUsage().getUsed())
                .sum();
        List<String> status = Files.readAllLines(SELF.resolve("status"));
        try (Stream<Path> descriptors = Files.list(SELF.resolve("fd"))) {
            return new Footprint(
                    field(status, "RssAnon:") >> 10,
                    field(status, "RssShmem:") >> 10,
                    heapBytes >> 10,
                    descriptors.count(),
                    field(status, "Threads:"));
        }
    }

    private static long field(List<String> status, String name) {
        return status.stream()
                .filter(line -> line.startsWith(name))
                .mapToLong(line -> Long.parseLong(line.replaceAll("\\D", "")))
                .findFirst()
                .orElseThrow();
    }

    /** The margins are for the JIT's work, the tables' sizes, and pools of threads that fill and empty. */
    void assertNoMoreThan(Footprint earlier) {
        assertThat(privateMebibytes).as("private MiB").isLessThanOrEqualTo(earlier.privateMebibytes + 48);
        assertThat(sharedMebibytes).as("shared MiB").isLessThanOrEqualTo(earlier.sharedMebibytes + 48);
        assertThat(liveHeapKibibytes).as("KiB of live heap").isLessThanOrEqualTo(earlier.liveHeapKibibytes + 4096);
        assertThat(descriptors).as("descriptors").isLessThanOrEqualTo(earlier.descriptors + 16);
        assertThat(threads).as("threads").isLessThanOrEqualTo(earlier.threads + 16);
    }

    @Override
    public String toString() {
        return "%d MiB private and %d MiB shared resident, %d KiB of live heap, %d descriptors, %d threads"
                .formatted(privateMebibytes, sharedMebibytes, liveHeapKibibytes, descriptors, threads);
    }
}
