package io.viceroy.internal.engine;

import io.viceroy.internal.engine.TransferTimer.Work;
import io.viceroy.internal.runtime.Environment;
import io.viceroy.internal.runtime.metrics.LogQuota;
import io.viceroy.internal.text.Printable;
import io.viceroy.wire.RemoteTensor;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.time.Duration;
import java.util.Locale;
import java.util.Set;
import java.util.concurrent.TimeUnit;
import jdk.jfr.FlightRecorder;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Tells Flight Recorder and the log of slow and failed transfers. Any other costs no allocation. Thread-safe. */
final class TransferTrace {
    /** Its level is info, since a failure's caller decides whether that is trouble. */
    private static final Logger log = LoggerFactory.getLogger(Engine.TRANSFERS_LOGGER);

    /** A transfer gets its time again for each so many bytes. By default that is about half the rate of gigabit Ethernet. */
    private static final double BYTES_PER_ALLOWANCE = 64 << 20;

    /** A runtime that was cut down with jlink may lack it. */
    private static final boolean HAS_RECORDER =
            ModuleLayer.boot().findModule("jdk.jfr").isPresent();

    /** The caller's own doing, which says nothing of a peer or a path. */
    private static final Set<Kind> UNTRACED = Set.of(Kind.MISUSE, Kind.CANCELLED, Kind.CLOSED);

    /** A peer's words in it are printable. */
    record Report(
            String operation,
            String peer,
            String tensor,
            String transport,
            String path,
            long bytes,
            long nanos,
            @Nullable String failure) {}

    private final Environment environment;
    private final LogQuota slowLines;
    private final LogQuota failureLines;
    private @Nullable Duration slowFrom;

    TransferTrace(Environment environment) {
        this.environment = environment;
        slowLines = new LogQuota(environment::nanoTime);
        failureLines = new LogQuota(environment::nanoTime);
    }

    void start(Duration slowFrom) {
        this.slowFrom = slowFrom;
    }

    /** Reads the clock only for an operation that has read it before. */
    void ended(Operation operation, @Nullable ViceroyException failure) {
        if (slowFrom == null || (failure == null && !operation.isClocked())) {
            return;
        }
        long nanos = operation.isClocked() ? environment.nanoTime() - operation.startNanos() : 0;
        if ((failure != null || isSlow(operation, nanos, TimeUnit.NANOSECONDS.convert(slowFrom)))
                && operation.firstCopy().signal() == null) {
            Part part = operation.decisivePart();
            report(operation.work(), part.copy.handle(), part.lastRoute, operation.byteSize(), nanos, failure);
        }
    }

    /** Only a transfer that has taken long has its bytes added up. */
    private static boolean isSlow(Operation operation, long nanos, long allowanceNanos) {
        return nanos >= allowanceNanos && nanos >= allowanceNanos * (1 + operation.byteSize() / BYTES_PER_ALLOWANCE);
    }

    void report(
            Work work,
            RemoteTensor handle,
            @Nullable Route route,
            long bytes,
            long nanos,
            @Nullable ViceroyException failure) {
        if (failure != null && UNTRACED.contains(failure.kind())) {
            return;
        }
        try {
            publish(new Report(
                    work.name().toLowerCase(Locale.ROOT),
                    Printable.of(handle.owner()),
                    Printable.of(handle.name()),
                    route == null ? TransferTimer.NO_TRANSPORT : route.transport(),
                    route == null ? "no channel" : Printable.of(route.reason()),
                    bytes,
                    nanos,
                    failure == null ? null : failure.kind() + ": " + Printable.of(failure.reason())));
        } catch (OutOfMemoryError | LinkageError _) {
            // A full heap, now or while a class was loading, must not change how the transfer has ended.
        }
    }

    private void publish(Report report) {
        // Loading an event's class would start the recorder's machinery.
        if (HAS_RECORDER && FlightRecorder.isInitialized()) {
            TransferEvent.record(report);
        }
        if (log.isInfoEnabled()) {
            (report.failure == null ? slowLines : failureLines)
                    .takeLine()
                    .ifPresent(skipped -> log.info(
                            "{} {} of {} bytes after {} ms, of '{}' on {}, over {} ({}){}{}",
                            report.failure == null ? "Slow" : "Failed",
                            report.operation,
                            report.bytes,
                            TimeUnit.NANOSECONDS.toMillis(report.nanos),
                            report.tensor,
                            report.peer,
                            report.transport,
                            report.path,
                            report.failure == null ? "" : ": " + report.failure,
                            skipped));
        }
    }
}
