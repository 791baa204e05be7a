package io.viceroy.internal.net;

import io.viceroy.internal.runtime.concurrent.Futures;
import io.viceroy.internal.runtime.concurrent.Threads;
import io.viceroy.internal.runtime.failure.Failures;
import io.viceroy.internal.text.Address;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.io.IOException;
import java.net.ConnectException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.SocketTimeoutException;
import java.net.StandardSocketOptions;
import java.nio.channels.SocketChannel;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.stream.Collectors;

/**
 * Connects to whichever address of a name answers first. Each has a short head start on the next, and is not given up
 * when that starts, so neither a silent address nor a slow one decides the outcome. Good for one connection.
 */
public final class Connector<T> {
    private static final Duration HEAD_START_TO_CONNECT = Duration.ofMillis(250);
    private static final Duration HEAD_START_TO_ANSWER = Duration.ofSeconds(2);

    /**
     * The first exchange on a connection, through a {@link PolledSocket}, which shows that the right program has
     * answered.
     */
    public interface Opening<T> {
        T exchange(SocketChannel socket) throws IOException;
    }

    /** The socket is the caller's to close, with {@link Sockets#close}. */
    public record Connection<T>(SocketChannel socket, InetSocketAddress address, T answer) {}

    private record Attempt(
            InetAddress address,
            CompletableFuture<InetSocketAddress> connected,
            CompletableFuture<Exception> failure) {}

    private final Address peer;
    private final Duration timeout;
    private final Opening<T> opening;
    private final CompletableFuture<Connection<T>> winner = new CompletableFuture<>();
    private volatile boolean accepted;

    public Connector(Address peer, Duration timeout, Opening<T> opening) {
        this.peer = peer;
        this.timeout = timeout;
        this.opening = opening;
    }

    /**
     * @throws SocketTimeoutException if an address is still silent at the timeout, and none has answered with a refusal
     */
    public Connection<T> connect() throws IOException {
        long deadline = System.nanoTime() + timeout.toNanos();
        InetAddress[] addresses = InetAddress.getAllByName(peer.host());
        long shareNanos = timeout.toNanos() / addresses.length / 2;
        List<Attempt> attempts = new ArrayList<>();
        try {
            for (int i = 0; i < addresses.length && !winner.isDone(); i++) {
                Attempt attempt = start(addresses[i]);
                attempts.add(attempt);
                await(
                        CompletableFuture.anyOf(attempt.connected, attempt.failure),
                        Math.min(shareNanos, HEAD_START_TO_CONNECT.toNanos()));
                if (attempt.connected.isDone()) {
                    await(attempt.failure, Math.min(shareNanos, HEAD_START_TO_ANSWER.toNanos()));
                }
            }
            await(
                    CompletableFuture.allOf(
                            attempts.stream().map(Attempt::failure).toArray(CompletableFuture<?>[]::new)),
                    deadline - System.nanoTime());
        } finally {
            // Closing the other attempts fails them, which needs no report.
            attempts.replaceAll(each -> each.failure.isDone()
                    ? each
                    : new Attempt(
                            each.address,
                            each.connected,
                            CompletableFuture.completedFuture(new SocketTimeoutException("no answer"))));
            abandon();
        }
        if (winner.state() == Future.State.SUCCESS) {
            return winner.resultNow();
        }
        throw failureOf(attempts);
    }

    /** Ends the attempts, from any thread. */
    public void abandon() {
        winner.cancel(false);
    }

    /** Returns whether some program has taken a connection, whether or not it has answered. */
    public boolean wasAccepted() {
        return accepted;
    }

    private Attempt start(InetAddress host) {
        Attempt attempt = new Attempt(host, new CompletableFuture<>(), new CompletableFuture<>());
        Threads.virtual(
                "connector",
                () -> {
                    try {
                        SocketChannel socket = SocketChannel.open();
                        Futures.onEnd(winner, (won, failure) -> {
                            if (failure != null || !won.socket.equals(socket)) {
                                Sockets.close(socket);
                            }
                        });
                        InetSocketAddress address = new InetSocketAddress(host, peer.port());
                        socket.setOption(StandardSocketOptions.TCP_NODELAY, true);
                        new PolledSocket(socket).connect(address);
                        accepted = true;
                        attempt.connected.complete(address);
                        winner.complete(new Connection<>(socket, address, opening.exchange(socket)));
                    } catch (IOException | RuntimeException e) {
                        attempt.failure.complete(e);
                    }
                },
                fault -> attempt.failure.complete(Failures.typed(fault, Kind.PEER_LOST)));
        return attempt;
    }

    private void await(CompletableFuture<?> event, long limitNanos) {
        CompletableFuture.anyOf(event, winner)
                .orTimeout(limitNanos, TimeUnit.NANOSECONDS)
                .exceptionally(ended -> ended)
                .join();
    }

    private IOException failureOf(List<Attempt> attempts) {
        List<Exception> failures =
                attempts.stream().map(each -> each.failure.join()).toList();
        for (Exception failure : failures) {
            if (failure instanceof ViceroyException refusal) {
                throw refusal;
            }
        }
        String words = attempts.stream().map(this::words).collect(Collectors.joining("; "));
        IOException summary = failures.stream().anyMatch(SocketTimeoutException.class::isInstance)
                ? new SocketTimeoutException(words)
                : new ConnectException(words);
        failures.forEach(summary::addSuppressed);
        return summary;
    }

    private String words(Attempt attempt) {
        String cause = Failures.words(attempt.failure.join());
        if (Hosts.isNumber(peer.host())) {
            return cause;
        }
        String at = cause + " at " + attempt.address.getHostAddress();
        return Hosts.hidesLoopback(peer.host(), attempt.address)
                ? at + ", as " + peer.host() + " means loopback here"
                : at;
    }
}
