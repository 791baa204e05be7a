package io.viceroy.internal.session;

import io.viceroy.internal.link.Link;
import io.viceroy.internal.runtime.concurrent.Futures;
import io.viceroy.internal.runtime.failure.Failures;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.net.NoRouteToHostException;
import java.net.SocketException;
import java.time.Duration;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.function.Function;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Keeps a session with one address. It dials at first need, and again whenever the link has been lost. */
final class Redialer {
    /** A link that has lasted this long was sound, so its loss says nothing of the next. */
    private static final Duration SOUND_LINK = Duration.ofSeconds(1);

    /** Keeps a long wait from dialing in a tight loop, at an owner whose every link breaks at once. */
    private static final Duration REDIAL_PAUSE = Duration.ofMillis(50);

    /** Whatever broke a wait's link may break the next greeting too. */
    private static final int SPARE_DIALS = 4;

    private final Loop loop;
    private final PeerClient.Setup setup;
    private @Nullable CompletableFuture<ClientSession> dialing;
    private @Nullable ClientSession session;

    Redialer(Loop loop, PeerClient.Setup setup) {
        this.loop = loop;
        this.setup = setup;
    }

    /**
     * A link that has died shows it only when used, so work that ends with its link is tried again on a new one. It fails
     * once such a new link breaks at once, or breaks after the node's timeout.
     */
    <T> CompletableFuture<T> withSession(Function<ClientSession, CompletableFuture<T>> work) {
        long startNanos = loop.environment().nanoTime();
        return session()
                .thenCompose(first -> work.apply(first)
                        .exceptionallyCompose(failure ->
                                first.hasEnded() ? again(work, startNanos) : CompletableFuture.failedFuture(failure)));
    }

    private <T> CompletableFuture<T> again(Function<ClientSession, CompletableFuture<T>> work, long startNanos) {
        return session().thenCompose(open -> {
            long dialedNanos = loop.environment().nanoTime();
            return work.apply(open).exceptionallyCompose(failure -> {
                boolean wasSound = hasPassed(SOUND_LINK, dialedNanos);
                boolean hasTime = !hasPassed(loop.environment().settings().timeout(), startNanos);
                return open.hasEnded() && wasSound && hasTime
                        ? again(work, startNanos)
                        : CompletableFuture.failedFuture(failure);
            });
        });
    }

    private boolean hasPassed(Duration duration, long sinceNanos) {
        return Duration.ofNanos(loop.environment().nanoTime() - sinceNanos).compareTo(duration) >= 0;
    }

    /** Tries a long wait on one link after another, until it ends, is no longer wanted, or the owner is plainly gone. */
    <T> CompletableFuture<T> throughLostLinks(
            Function<ClientSession, CompletableFuture<T>> wait, CompletableFuture<?> unwanted) {
        CompletableFuture<T> result = new CompletableFuture<>();
        attempt(wait, unwanted, result, 0);
        return result;
    }

    private <T> void attempt(
            Function<ClientSession, CompletableFuture<T>> wait,
            CompletableFuture<?> unwanted,
            CompletableFuture<T> result,
            int sparesLeft) {
        CompletableFuture<ClientSession> dialed = session();
        Futures.onEnd(dialed.thenCompose(wait), (value, failure) -> {
            if (failure == null) {
                result.complete(value);
                return;
            }
            int spares;
            if (!dialed.isCompletedExceptionally()) {
                spares = dialed.resultNow().hasEnded() ? SPARE_DIALS : -1;
            } else {
                spares = mayPass(Failures.typed(failure, Kind.PEER_LOST)) ? sparesLeft : sparesLeft - 1;
            }
            if (spares >= 0 && !unwanted.isDone()) {
                Futures.onEnd(loop.pause(REDIAL_PAUSE), (_, _) -> attempt(wait, unwanted, result, spares));
            } else {
                result.completeExceptionally(failure);
            }
        });
    }

    /** Silence and a missing route say nothing of the owner. The JDK has no class of its own for an unreachable network. */
    private static boolean mayPass(ViceroyException dialFailure) {
        Throwable cause = dialFailure.getCause();
        // The connector reports each address of a name as a suppressed failure.
        Stream<Throwable> attempts = cause == null ? Stream.empty() : Stream.of(cause.getSuppressed());
        return dialFailure.kind() == Kind.TIMEOUT
                || attempts.anyMatch(attempt -> attempt instanceof NoRouteToHostException
                        || (attempt instanceof SocketException
                                && Failures.words(attempt).contains("unreachable")));
    }

    private CompletableFuture<ClientSession> session() {
        if (session != null && !session.hasEnded()) {
            return CompletableFuture.completedFuture(session);
        }
        if (dialing == null || dialing.isDone()) {
            dialing = loop.receive(setup.dial().get()).thenApply(this::begin);
        }
        return dialing;
    }

    private ClientSession begin(Link.Dialed dialed) {
        if (session != null && !session.hasEnded()) {
            dialed.link().close(new ViceroyException(Kind.CANCELLED, "another link to this owner came first"));
            return session;
        }
        ClientSession begun = new ClientSession(loop, setup.engine(), setup.candidates(), dialed);
        session = begun;
        loop.listenTo(dialed.link());
        return begun;
    }

    /** Passes an event on, unless it is from a link that has been replaced. */
    void deliver(Link.Event event) {
        if (session != null && session.owner().link().equals(event.link())) {
            switch (event) {
                case Link.Received received -> session.received(received.message());
                case Link.Closed closed -> session.closed(closed.cause());
            }
        }
    }

    /** Returns the session, unless one would have to be dialed. */
    Optional<ClientSession> standing() {
        return Optional.ofNullable(session).filter(open -> !open.hasEnded());
    }

    boolean isConnected() {
        return session != null && !session.hasEnded();
    }

    /** Ends the link, and all that rests on it. The next request dials again. */
    void hangUp(ViceroyException cause) {
        // The end of a dial may have been lost with whatever failed.
        dialing = null;
        if (session != null) {
            session.closed(cause);
        }
    }
}
