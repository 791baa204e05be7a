package io.viceroy;

import io.viceroy.internal.runtime.Environment;
import io.viceroy.internal.runtime.time.Alarm;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * Asks an owner a question shortly before a wait for a version runs out. An owner with no such version is as silent as a
 * frozen one, and only this tells them apart. A wait that ends early sends nothing. Thread-safe.
 */
final class OwnerProbe implements AutoCloseable {
    private static final Duration LONGEST_LEAD = Duration.ofSeconds(2);

    /** A sound owner on a busy host may take this long to answer. */
    private static final Duration SHORTEST_LEAD = Duration.ofMillis(150);

    private final Alarm alarm;
    private volatile @Nullable CompletableFuture<?> answer;

    OwnerProbe(Environment environment, Deadline deadline, Supplier<CompletableFuture<?>> question) {
        Duration remaining = deadline.remaining();
        Duration lead = remaining.minus(remaining.dividedBy(4));
        if (lead.compareTo(LONGEST_LEAD) > 0) {
            lead = LONGEST_LEAD;
        }
        alarm = lead.compareTo(SHORTEST_LEAD) < 0
                ? Alarm.NONE
                : environment.after(remaining.minus(lead), () -> answer = question.get());
    }

    /** Returns whether the owner was asked, and has not answered. */
    boolean findsOwnerSilent() {
        CompletableFuture<?> asked = answer;
        return asked != null && asked.state() != Future.State.SUCCESS;
    }

    @Override
    public void close() {
        alarm.cancel();
    }
}
