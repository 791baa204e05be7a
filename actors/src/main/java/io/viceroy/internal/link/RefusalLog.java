package io.viceroy.internal.link;

import io.viceroy.internal.runtime.metrics.LogQuota;
import io.viceroy.internal.text.Printable;
import java.util.function.LongSupplier;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Says which peers were refused and why. Anyone can cause a refusal, so only a few are logged in each minute. Thread-safe. */
public final class RefusalLog {
    private static final Logger log = LoggerFactory.getLogger(RefusalLog.class);

    private final LogQuota quota;

    public RefusalLog(LongSupplier clock) {
        quota = new LogQuota(clock);
    }

    public void refused(String peer, String reason) {
        quota.takeLine()
                .ifPresent(skipped -> log.warn("Refused {}: {}{}", Printable.of(peer), Printable.of(reason), skipped));
    }
}
