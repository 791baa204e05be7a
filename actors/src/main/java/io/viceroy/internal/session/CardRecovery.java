package io.viceroy.internal.session;

import io.viceroy.internal.runtime.concurrent.Futures;
import io.viceroy.internal.runtime.time.Alarm;
import io.viceroy.internal.transport.Domain;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.Collections;
import java.util.Deque;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.SequencedSet;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/** Tries the NICs that could not reach an owner again, in the background: one at a time, in ever rarer rounds. */
final class CardRecovery {
    private static final Duration FIRST_PAUSE = Duration.ofSeconds(1);
    private static final Duration LONGEST_PAUSE = Duration.ofSeconds(30);

    private final Loop loop;
    private final Function<Domain, CompletableFuture<Boolean>> probe;
    private final Consumer<Domain> recovered;
    private final SequencedSet<Domain> down = new LinkedHashSet<>();
    private Duration pause = FIRST_PAUSE;

    /** Stays set while its round runs. */
    private @Nullable Alarm round;

    CardRecovery(Loop loop, Function<Domain, CompletableFuture<Boolean>> probe, Consumer<Domain> recovered) {
        this.loop = loop;
        this.probe = probe;
        this.recovered = recovered;
    }

    /** Adds a NIC that has failed, and returns whether that is news. */
    boolean add(Domain card) {
        boolean isNews = down.add(card);
        if (isNews) {
            pause = FIRST_PAUSE;
            schedule();
        }
        return isNews;
    }

    /** Adds a NIC that was passed over untried, and so is the likeliest to work. */
    void addUntried(Domain card) {
        down.addFirst(card);
        schedule();
    }

    private void schedule() {
        if (round == null && !down.isEmpty()) {
            round = loop.after(pause, () -> tryEach(new ArrayDeque<>(down)));
        }
    }

    private void tryEach(Deque<Domain> left) {
        Domain card = left.poll();
        if (card == null || !down.contains(card)) {
            round = null;
            pause = Collections.min(List.of(pause.multipliedBy(2), LONGEST_PAUSE));
            schedule();
            return;
        }
        Futures.onEnd(probe.apply(card), (works, failure) -> {
            if (failure == null && works && down.remove(card)) {
                recovered.accept(card);
            }
            tryEach(left);
        });
    }

    void end() {
        down.clear();
        if (round != null) {
            round.cancel();
        }
    }
}
