package io.viceroy.internal.mesh;

import io.viceroy.internal.runtime.Failures;
import io.viceroy.internal.text.Address;
import io.viceroy.wire.ViceroyException.Kind;
import java.time.Duration;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import org.apache.pekko.actor.typed.ActorRef;
import org.apache.pekko.cluster.UniqueAddress;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** One worker process, from before it starts until it is lost or stopped. A process's number outlasts its lives. */
final class Life {
    private static final Logger log = LoggerFactory.getLogger(Life.class);
    private static final Duration ATTEMPT = Duration.ofSeconds(2);
    private static final Duration PAUSE = Duration.ofMillis(200);

    final int process;
    final Origin origin;
    final CompletableFuture<Problem> end = new CompletableFuture<>();

    /** Guarded by the fleet. */
    boolean dismissed;

    volatile @Nullable ForkedProcess forked;
    volatile @Nullable ActorRef<Envelope> inbox;
    volatile @Nullable UniqueAddress member;

    Life(int process, Origin origin) {
        this.process = process;
        this.origin = origin;
    }

    /**
     * Waits for the worker, and has it join the cluster. It may not listen yet, or still serve an earlier controller.
     *
     * @param reroute tells the switchboard where the worker was found
     * @return what went wrong, if it has not joined
     */
    Optional<Problem> enlist(Station station, Duration timeout, Consumer<ActorRef<Envelope>> reroute) {
        long deadline = System.nanoTime() + timeout.toNanos();
        Address address = origin instanceof Origin.Attached attached
                ? attached.address()
                : await(Objects.requireNonNull(forked).address(), timeout);
        Problem problem = Problem.of(
                Kind.TIMEOUT,
                origin instanceof Origin.Attached
                        ? "no worker answered at %s within %s: check that it printed this very address, that it can dial %s, and that each side trusts the other's certificate"
                                .formatted(address, Failures.words(timeout), station.address())
                        : "its process did not start within " + Failures.words(timeout));
        Order enlist = new Order.Enlist(UUID.randomUUID());
        while (address != null && !end.isDone() && System.nanoTime() - deadline < 0) {
            ActorRef<Envelope> found = await(station.find(address, ATTEMPT), ATTEMPT);
            if (found == null) {
                continue;
            }
            reroute.accept(found);
            Outcome outcome = station.switchboard()
                    .send(List.of(process), _ -> enlist, ATTEMPT)
                    .next();
            if (outcome.problem() == null) {
                long uid = (Long) Objects.requireNonNull(station.codec().unpack(outcome.value(), null));
                member = new UniqueAddress(found.path().address(), uid);
                return Optional.empty();
            }
            if (outcome.problem().kind() == Kind.REFUSED && problem.kind() != Kind.REFUSED) {
                problem = outcome.problem();
                log.warn("Waiting, as {}", problem.reason());
            }
            await(new CompletableFuture<>(), PAUSE);
        }
        return Optional.of(end.getNow(problem));
    }

    /** Returns null if the future fails or is late, or if this life ends first. */
    private <T> @Nullable T await(CompletableFuture<T> future, Duration limit) {
        CompletableFuture.anyOf(future.exceptionallyCompose(_ -> new CompletableFuture<>()), end)
                .completeOnTimeout(limit, limit.toNanos(), TimeUnit.NANOSECONDS)
                .join();
        return future.state() == Future.State.SUCCESS ? future.resultNow() : null;
    }
}
