package io.viceroy.internal.version;

import io.viceroy.internal.runtime.failure.Failures;
import io.viceroy.internal.text.Printable;
import java.time.Duration;
import java.util.List;
import java.util.stream.Stream;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.slf4j.event.Level;

/** Logs which readers hold a set's publisher up, which may happen at every step. Not thread-safe. */
final class ReaderLog {
    private static final Logger log = LoggerFactory.getLogger(ReaderLog.class);
    private static final long INTERVAL_NANOS = Duration.ofSeconds(10).toNanos();
    private static final int READERS_NAMED = 3;

    /** One kind of line, of which there is at most one in each interval. */
    private static final class Line {
        final Level level;
        long nextNanos = System.nanoTime();
        long skipped;

        Line(Level level) {
            this.level = level;
        }
    }

    private final String set;
    private final Line waiting = new Line(Level.INFO);
    private final Line overtaking = new Line(Level.WARN);

    ReaderLog(String set) {
        this.set = Printable.of(set);
    }

    void waits(String waiter, Duration patience, long held, Stream<String> readers) {
        write(waiting, waiter, "waits up to " + Failures.words(patience) + " for", held, readers);
    }

    void overtakes(String waiter, long held, Stream<String> readers) {
        write(overtaking, waiter, "overtakes", held, readers);
    }

    private void write(Line line, String waiter, String action, long held, Stream<String> readers) {
        long nowNanos = System.nanoTime();
        if (nowNanos - line.nextNanos < 0) {
            line.skipped++;
            return;
        }
        String skipped = line.skipped == 0 ? "" : " (and so did " + line.skipped + " more since the last such line)";
        log.atLevel(line.level)
                .log(
                        "{} of '{}' {} the readers of version {}: {}{}",
                        Character.toUpperCase(waiter.charAt(0)) + waiter.substring(1),
                        set,
                        action,
                        held,
                        names(readers),
                        skipped);
        line.nextNanos = nowNanos + INTERVAL_NANOS;
        line.skipped = 0;
    }

    /** A reader chooses its own name. */
    static String names(Stream<String> readers) {
        List<String> all = readers.distinct().sorted().toList();
        int named = Math.min(all.size(), READERS_NAMED);
        return Printable.of(String.join(", ", all.subList(0, named)))
                + (all.size() > named ? " and " + (all.size() - named) + " more" : "");
    }
}
