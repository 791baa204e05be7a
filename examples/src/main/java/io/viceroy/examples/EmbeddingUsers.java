package io.viceroy.examples;

import static io.viceroy.examples.EmbeddingTrainer.ROWS;
import static io.viceroy.examples.EmbeddingTrainer.WIDTH;

import java.io.IOException;
import java.io.InputStream;
import java.net.HttpURLConnection;
import java.net.Proxy;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** Threads that call an {@link EmbeddingService} until they are closed. They time each request, and check every weight. */
final class EmbeddingUsers implements AutoCloseable {
    enum Phase {
        WARMING_UP,
        AT_REST,
        SWAPPING,
        RESTARTING
    }

    private static final int USERS = 4;
    private static final int ROWS_PER_REQUEST = 64;
    private static final int TIMEOUT_MILLIS = 60_000;

    /** Leaves the processors some idle time, without which latency would measure only the queue. */
    private static final Duration THINKING = Duration.ofMillis(2);

    private final EmbeddingService service;
    private final Map<Phase, Queue<Long>> latencies = new ConcurrentHashMap<>();
    private final AtomicLong failed = new AtomicLong();
    private final AtomicLong mixed = new AtomicLong();
    private final List<Thread> threads;
    private volatile Phase phase = Phase.WARMING_UP;
    private volatile boolean closed;

    EmbeddingUsers(EmbeddingService service) {
        this.service = service;
        threads = Stream.generate(() -> Thread.ofPlatform().start(this::use))
                .limit(USERS)
                .toList();
    }

    /** Counts the requests that begin from now on under this phase. */
    void enter(Phase next) {
        phase = next;
    }

    private void use() {
        while (!closed) {
            try {
                askAndCheck(ThreadLocalRandom.current()
                        .longs(ROWS_PER_REQUEST, 0, ROWS)
                        .toArray());
                Thread.sleep(THINKING);
            } catch (IOException | InterruptedException | RuntimeException e) {
                if (failed.getAndIncrement() == 0) {
                    System.err.println("the first request that failed: " + e);
                }
            }
        }
    }

    private void askAndCheck(long[] rows) throws IOException {
        String query = Arrays.stream(rows).mapToObj(Long::toString).collect(Collectors.joining(","));
        Queue<Long> times = latenciesOf(phase);
        long startNanos = System.nanoTime();
        HttpURLConnection request =
                (HttpURLConnection) service.uri(query).toURL().openConnection(Proxy.NO_PROXY);
        request.setReadTimeout(TIMEOUT_MILLIS);
        byte[] body;
        try (InputStream response = request.getInputStream()) {
            body = response.readAllBytes();
        }
        times.add(System.nanoTime() - startNanos);
        if (!isOfOneVersion(
                body, rows, request.getHeaderFieldLong("Launch", -1), request.getHeaderFieldLong("Version", -1))) {
            mixed.incrementAndGet();
        }
    }

    private static boolean isOfOneVersion(byte[] body, long[] rows, long launch, long step) {
        ByteBuffer answer = ByteBuffer.wrap(body).order(ByteOrder.LITTLE_ENDIAN);
        for (long row : rows) {
            for (int column = 0; column < WIDTH; column++) {
                if (answer.getFloat() != EmbeddingTrainer.weight(launch, step, row * WIDTH + column)) {
                    return false;
                }
            }
        }
        return !answer.hasRemaining();
    }

    private Queue<Long> latenciesOf(Phase wanted) {
        return latencies.computeIfAbsent(wanted, _ -> new ConcurrentLinkedQueue<>());
    }

    int requests(Phase during) {
        return latenciesOf(during).size();
    }

    long p99Micros(Phase during) {
        long[] sorted =
                latenciesOf(during).stream().mapToLong(Long::longValue).sorted().toArray();
        return sorted.length == 0 ? 0 : sorted[(int) Math.ceil(sorted.length * 0.99) - 1] / 1000;
    }

    long failed() {
        return failed.get();
    }

    long mixed() {
        return mixed.get();
    }

    /** Waits for the requests in flight. */
    void stop() throws InterruptedException {
        close();
        for (Thread thread : threads) {
            thread.join();
        }
    }

    @Override
    public void close() {
        closed = true;
    }
}
