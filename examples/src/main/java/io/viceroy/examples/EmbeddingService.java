package io.viceroy.examples;

import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import io.viceroy.shard.Follower;
import io.viceroy.shard.LocalVersion;
import io.viceroy.tensor.Tensor;
import io.viceroy.wire.ViceroyException;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.URI;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.Arrays;
import java.util.Objects;

/**
 * Answers {@code GET /rows?3,17,5} with those rows of a trainer's table, all of one version, which the headers name. A
 * {@link Follower} keeps the newest version in local memory, so no request waits for the trainer. The service knows
 * nothing of actors. {@link EmbeddingDemo} puts it to work.
 */
final class EmbeddingService implements AutoCloseable {
    private static final int MAX_ROWS = 4096;

    /** Only a request that comes before the first version waits. */
    private static final Duration DEADLINE = Duration.ofSeconds(30);

    private final Follower embeddings;
    private final HttpServer server;

    EmbeddingService(Follower embeddings) throws IOException {
        this.embeddings = embeddings;
        server = HttpServer.create(
                new InetSocketAddress(InetAddress.ofLiteral("127.0.0.1"), 0), 0, "/rows", this::handle);
        server.setExecutor(Thread::startVirtualThread);
        server.start();
    }

    URI uri(String rows) {
        return URI.create("http://127.0.0.1:" + server.getAddress().getPort() + "/rows?" + rows);
    }

    private void handle(HttpExchange exchange) throws IOException {
        try {
            String query = Objects.requireNonNullElse(exchange.getRequestURI().getQuery(), "");
            long[] rows = Arrays.stream(query.split(",", MAX_ROWS))
                    .mapToLong(Long::parseLong)
                    .toArray();
            byte[] body;
            try (LocalVersion version = embeddings.latest(DEADLINE)) {
                body = copyRows(version.tensor("table"), rows);
                exchange.getResponseHeaders().set("Version", Long.toString(version.number()));
                exchange.getResponseHeaders().set("Launch", version.metadata().getOrDefault("launch", "0"));
            }
            respond(exchange, 200, body);
        } catch (NumberFormatException | IndexOutOfBoundsException e) {
            refuse(exchange, 400, "give 1 to " + MAX_ROWS + " rows of the table, as in /rows?3,17,5");
        } catch (ViceroyException e) {
            refuse(exchange, 503, e.getMessage());
        }
    }

    private static byte[] copyRows(Tensor table, long[] rows) {
        long rowCount = table.shape()[0];
        int rowBytes = (int) (table.byteSize() / rowCount);
        byte[] body = new byte[rows.length * rowBytes];
        MemorySegment from = table.segment();
        MemorySegment to = MemorySegment.ofArray(body);
        for (int index = 0; index < rows.length; index++) {
            MemorySegment.copy(
                    from, Objects.checkIndex(rows[index], rowCount) * rowBytes, to, (long) index * rowBytes, rowBytes);
        }
        return body;
    }

    private static void refuse(HttpExchange exchange, int status, String why) throws IOException {
        respond(exchange, status, why.getBytes(StandardCharsets.UTF_8));
    }

    private static void respond(HttpExchange exchange, int status, byte[] body) throws IOException {
        try (exchange) {
            exchange.sendResponseHeaders(status, body.length);
            exchange.getResponseBody().write(body);
        }
    }

    @Override
    public void close() {
        server.stop(0);
    }
}
