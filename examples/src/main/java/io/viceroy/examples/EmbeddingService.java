package io.viceroy.examples;

import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import io.viceroy.Snapshot;
import io.viceroy.VersionedTensor;
import io.viceroy.Viceroy;
import io.viceroy.tensor.Tensor;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.URI;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.Objects;

/**
 * Answers {@code GET /rows?3,17,5} with those rows of a trainer's table, all of one version, whose number is in a header.
 * It holds no copy of the table and knows nothing of actors. {@link EmbeddingDemo} puts it to work.
 */
final class EmbeddingService implements AutoCloseable {
    private static final int MAX_ROWS = 4096;

    private final Viceroy client;
    private final VersionedTensor table;
    private final HttpServer server;

    EmbeddingService(Viceroy client, String trainer) throws IOException {
        this.client = client;
        table = client.peer(trainer).versions("embeddings").tensor("table");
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
            byte[] body = new byte[rows.length * (int) table.select(0, 0).byteSize()];
            try (Snapshot snapshot = table.source().latest();
                    Tensor destination = client.wrap(MemorySegment.ofArray(body))) {
                snapshot.gather(table, rows, destination);
                exchange.getResponseHeaders().set("Version", Long.toString(snapshot.number()));
            }
            respond(exchange, 200, body);
        } catch (NumberFormatException e) {
            refuse(exchange, 400, "give 1 to " + MAX_ROWS + " rows, as in /rows?3,17,5");
        } catch (ViceroyException e) {
            refuse(exchange, e.kind() == Kind.MISUSE ? 400 : 503, e.getMessage());
        }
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
