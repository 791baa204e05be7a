package io.viceroy.examples;

import io.viceroy.Draft;
import io.viceroy.Versions;
import io.viceroy.Viceroy;
import io.viceroy.wire.DType;
import java.io.IOException;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.FloatBuffer;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.ThreadLocalRandom;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** A trainer rewrites its table without pause, while users call an {@link EmbeddingService} and check each answer. */
public final class EmbeddingDemo {
    private static final int ROWS = 4096;
    private static final int WIDTH = 64;
    private static final int USERS = 8;
    private static final int REQUESTS_EACH = 25;
    private static final int LEAST_VERSIONS_SEEN = 10;

    private EmbeddingDemo() {}

    public static void main(String[] arguments) throws Exception {
        System.getProperties().putIfAbsent("sun.net.httpserver.nodelay", "true");

        Set<Long> seen = ConcurrentHashMap.newKeySet();
        try (Viceroy trainer = Viceroy.builder().listen("127.0.0.1:0").start();
                Versions embeddings = trainer.versions("embeddings")
                        .tensor("table", DType.F32, ROWS, WIDTH)
                        .open();
                Viceroy client = Viceroy.start();
                EmbeddingService service =
                        new EmbeddingService(client, trainer.address().orElseThrow());
                HttpClient http = HttpClient.newBuilder()
                        .proxy(HttpClient.Builder.NO_PROXY)
                        .build();
                ExecutorService threads = Executors.newVirtualThreadPerTaskExecutor()) {
            train(embeddings);
            List<Future<Void>> users = Stream.generate(() -> threads.<Void>submit(() -> {
                        for (int done = 0; done < REQUESTS_EACH || seen.size() < LEAST_VERSIONS_SEEN; done++) {
                            seen.add(askAndCheck(http, service));
                        }
                        return null;
                    }))
                    .limit(USERS)
                    .toList();
            while (!users.stream().allMatch(Future::isDone)) {
                train(embeddings);
            }
            for (Future<Void> user : users) {
                user.get();
            }
        }
        System.out.println("verified: the answers came from " + seen.size() + " versions, and none from two");
    }

    private static void train(Versions embeddings) {
        try (Draft draft = embeddings.begin()) {
            FloatBuffer table = draft.tensor("table").byteBuffer().asFloatBuffer();
            for (int element = 0; element < ROWS * WIDTH; element++) {
                table.put(weight(draft.number(), element));
            }
            draft.commit();
        }
    }

    private static float weight(long version, long element) {
        return version + element % 1021 / 1024f;
    }

    /** Returns the version that answered. */
    private static long askAndCheck(HttpClient http, EmbeddingService service)
            throws IOException, InterruptedException {
        long[] rows = ThreadLocalRandom.current().longs(100, 0, ROWS).toArray();
        String query = Arrays.stream(rows).mapToObj(Long::toString).collect(Collectors.joining(","));
        HttpResponse<byte[]> response = http.send(
                HttpRequest.newBuilder(service.uri(query))
                        .timeout(Duration.ofMinutes(1))
                        .build(),
                HttpResponse.BodyHandlers.ofByteArray());
        if (response.statusCode() != 200) {
            throw new IOException("the service answered " + response.statusCode());
        }
        long version = response.headers().firstValueAsLong("Version").orElseThrow();
        ByteBuffer answer = ByteBuffer.wrap(response.body()).order(ByteOrder.LITTLE_ENDIAN);
        for (long row : rows) {
            for (int column = 0; column < WIDTH; column++) {
                if (answer.getFloat() != weight(version, row * WIDTH + column)) {
                    throw new IllegalStateException("row " + row + " is not of version " + version);
                }
            }
        }
        return version;
    }
}
