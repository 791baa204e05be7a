package io.viceroy.cli;

import static java.net.HttpURLConnection.HTTP_BAD_METHOD;
import static java.net.HttpURLConnection.HTTP_NOT_FOUND;
import static java.net.HttpURLConnection.HTTP_OK;
import static java.net.HttpURLConnection.HTTP_UNAVAILABLE;
import static java.nio.charset.StandardCharsets.UTF_8;

import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import io.micrometer.core.instrument.MeterRegistry;
import io.micrometer.prometheusmetrics.PrometheusConfig;
import io.micrometer.prometheusmetrics.PrometheusMeterRegistry;
import io.viceroy.internal.runtime.failure.Failures;
import io.viceroy.internal.text.Address;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.List;
import java.util.Locale;
import java.util.function.Supplier;

/** Answers a scheduler's probes and Prometheus. */
final class HttpEndpoint implements AutoCloseable {
    private static final List<String> METHODS = List.of("GET", "HEAD");

    private final PrometheusMeterRegistry registry = new PrometheusMeterRegistry(PrometheusConfig.DEFAULT);
    private final Supplier<Service.State> state;
    private final HttpServer server;
    private final Address address;

    HttpEndpoint(Address requested, Supplier<Service.State> state) throws IOException {
        this.state = state;
        // Otherwise the JDK's server takes any number of connections, and waits for ever on each.
        System.getProperties().putIfAbsent("jdk.httpserver.maxConnections", "64");
        System.getProperties().putIfAbsent("sun.net.httpserver.maxReqTime", "10");
        System.getProperties().putIfAbsent("sun.net.httpserver.maxRspTime", "10");
        try {
            server = HttpServer.create(
                    new InetSocketAddress(InetAddress.getByName(requested.host()), requested.port()), 0);
        } catch (IOException e) {
            throw new IOException("cannot serve metrics on " + requested + ": " + Failures.words(e), e);
        }
        address = new Address(requested.host(), server.getAddress().getPort());
        server.createContext("/", this::answer);
        server.setExecutor(Thread::startVirtualThread);
        server.start();
    }

    String metricsUrl() {
        return "http://" + address + "/metrics";
    }

    MeterRegistry registry() {
        return registry;
    }

    private void answer(HttpExchange exchange) throws IOException {
        try (exchange) {
            if (!METHODS.contains(exchange.getRequestMethod())) {
                exchange.getResponseHeaders().set("Allow", String.join(", ", METHODS));
                exchange.sendResponseHeaders(HTTP_BAD_METHOD, -1);
                return;
            }
            Service.State now = state.get();
            String word = now.name().toLowerCase(Locale.ROOT) + "\n";
            switch (exchange.getRequestURI().getPath()) {
                case "/livez" -> send(exchange, HTTP_OK, word);
                case "/readyz" -> send(exchange, now == Service.State.READY ? HTTP_OK : HTTP_UNAVAILABLE, word);
                case "/metrics", "/metrics/" -> send(exchange, HTTP_OK, registry.scrape());
                default -> send(exchange, HTTP_NOT_FOUND, "try /livez, /readyz or /metrics\n");
            }
        }
    }

    private static void send(HttpExchange exchange, int status, String text) throws IOException {
        byte[] body = text.getBytes(UTF_8);
        exchange.getResponseHeaders().set("Content-Type", "text/plain; version=0.0.4; charset=utf-8");
        if (exchange.getRequestMethod().equals("HEAD")) {
            exchange.sendResponseHeaders(status, -1);
        } else {
            exchange.sendResponseHeaders(status, body.length);
            exchange.getResponseBody().write(body);
        }
    }

    @Override
    public void close() {
        server.stop(0);
    }
}
