package io.viceroy.internal.mesh;

import io.viceroy.internal.runtime.Failures;
import io.viceroy.internal.text.Address;
import io.viceroy.wire.ViceroyException.Kind;
import java.time.Duration;
import java.util.Objects;
import java.util.Optional;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.function.BiFunction;
import org.apache.pekko.actor.typed.ActorRef;
import org.apache.pekko.cluster.UniqueAddress;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** One worker process, from before it starts until it is lost or stopped. A process's number outlasts its lives. */
final class Life {
    static final Duration ATTEMPT = Duration.ofSeconds(2);

    private static final Logger log = LoggerFactory.getLogger(Life.class);
    private static final Duration SILENT_WAIT = Duration.ofSeconds(20);
    private static final Duration PAUSE = Duration.ofMillis(200);

    final int process;
    final Origin origin;
    final CompletableFuture<Problem> end = new CompletableFuture<>();

    /** Why the controller has sent it away. */
    volatile @Nullable Problem dismissal;

    volatile @Nullable ForkedProcess forked;
    volatile @Nullable ActorRef<Envelope> inbox;
    volatile @Nullable UniqueAddress member;

    Life(int process, Origin origin) {
        this.process = process;
        this.origin = origin;
    }

    /** A forked process may join before it has told the controller as which member. */
    boolean listensAt(Address address) {
        ForkedProcess process = forked;
        return process != null && address.equals(process.address().getNow(null));
    }

    boolean isWanted() {
        return dismissal == null && !end.isDone();
    }

    /**
     * Waits for the worker, and has it join the cluster. It may not listen yet, or still serve an earlier controller.
     *
     * @param invite sends an order to the inbox that was found, unless this life is no longer wanted
     * @return what went wrong, if it has not joined
     */
    Optional<Problem> enlist(
            Station station, Duration timeout, BiFunction<ActorRef<Envelope>, Order, Optional<Outcomes>> invite) {
        long start = System.nanoTime();
        Address address = address(timeout);
        Problem problem = late(station, timeout);
        Order order = new Order.Enlist(UUID.randomUUID());
        boolean warned = false;
        while (address != null && isWanted() && System.nanoTime() - start < timeout.toNanos()) {
            ActorRef<Envelope> found = await(station.find(address, ATTEMPT), ATTEMPT);
            Outcome outcome = found == null
                    ? null
                    : invite.apply(found, order).map(Outcomes::next).orElse(null);
            if (found != null && outcome != null) {
                if (outcome.problem() == null) {
                    long uid = (Long) Objects.requireNonNull(station.codec().unpack(outcome.value(), null));
                    member = new UniqueAddress(found.path().address(), uid);
                    return Optional.empty();
                }
                problem = outcome.problem().kind() == Kind.REFUSED ? outcome.problem() : problem;
            }
            if (!warned && forked == null && System.nanoTime() - start > SILENT_WAIT.toNanos()) {
                warned = true;
                log.warn("Still waiting: {}", problem.reason());
            }
            await(new CompletableFuture<>(), PAUSE);
        }
        return Optional.of(end.getNow(problem));
    }

    private @Nullable Address address(Duration timeout) {
        if (origin instanceof Origin.Attached attached) {
            return attached.address();
        }
        return forked == null ? null : await(forked.address(), timeout);
    }

    private Problem late(Station station, Duration timeout) {
        if (origin instanceof Origin.Attached attached) {
            return Problem.of(
                    Kind.TIMEOUT,
                    "no worker answers at " + attached.address()
                            + ". It must have printed this very address and be able to dial " + station.address()
                            + ", and with TLS each side must trust the other's certificate");
        }
        return Problem.of(Kind.TIMEOUT, "its process did not start within " + Failures.words(timeout));
    }

    /** Returns null if the future fails or is late, or if this life ends first. */
    private <T> @Nullable T await(CompletableFuture<T> future, Duration limit) {
        CompletableFuture.anyOf(future.exceptionallyCompose(_ -> new CompletableFuture<>()), end)
                .completeOnTimeout(limit, limit.toNanos(), TimeUnit.NANOSECONDS)
                .join();
        return future.state() == Future.State.SUCCESS ? future.resultNow() : null;
    }
}
