package io.viceroy.shard;

import static io.viceroy.internal.runtime.Failures.misuse;
import static java.util.concurrent.TimeUnit.NANOSECONDS;

import io.viceroy.Peer;
import io.viceroy.Viceroy;
import io.viceroy.internal.runtime.Failures;
import io.viceroy.internal.runtime.Futures;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.util.List;
import java.util.concurrent.CompletionService;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorCompletionService;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.function.Function;
import java.util.stream.IntStream;

/** Talks to all ranks at once, so that a thousand of them cost the time of one. */
final class AllRanks {
    private AllRanks() {}

    static List<Peer> peers(Viceroy node, List<String> addresses) {
        if (addresses.isEmpty()) {
            throw misuse("a source has at least one rank, but no address was given");
        }
        return addresses.stream().map(node::peer).toList();
    }

    /**
     * Returns the answers in the order of ranks. The first failure, or the deadline, interrupts the other
     * questions. All have ended when this returns or throws.
     */
    static <R, A> List<A> ask(List<R> ranks, Deadline deadline, Function<R, A> question) {
        try (ExecutorService threads = Executors.newVirtualThreadPerTaskExecutor()) {
            CompletionService<A> ended = new ExecutorCompletionService<>(threads);
            List<Future<A>> answers = ranks.stream()
                    .map(rank -> ended.submit(() -> question.apply(rank)))
                    .toList();
            try {
                for (int left = answers.size(); left > 0; left--) {
                    Future<A> answer = ended.poll(NANOSECONDS.convert(deadline.left()), NANOSECONDS);
                    if (answer == null) {
                        throw late(ranks, answers, deadline);
                    }
                    answer.get();
                }
                return answers.stream().map(Future::resultNow).toList();
            } catch (ExecutionException e) {
                throw Futures.fromHere(Failures.typed(e, Kind.PEER_LOST));
            } catch (InterruptedException e) {
                Thread.currentThread().interrupt();
                throw Failures.interrupted();
            } finally {
                threads.shutdownNow();
            }
        }
    }

    private static ViceroyException late(List<?> ranks, List<? extends Future<?>> answers, Deadline deadline) {
        ViceroyException late =
                new ViceroyException(Kind.TIMEOUT, "no answer within " + Failures.words(deadline.limit()));
        return IntStream.range(0, ranks.size())
                .filter(rank -> !answers.get(rank).isDone())
                .mapToObj(rank -> late.at(ranks.get(rank).toString(), null))
                .findFirst()
                .orElse(late);
    }
}
