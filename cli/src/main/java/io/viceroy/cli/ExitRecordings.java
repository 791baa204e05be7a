package io.viceroy.cli;

import io.viceroy.Deadline;
import java.time.Duration;
import java.util.concurrent.locks.LockSupport;
import jdk.jfr.FlightRecorder;
import jdk.jfr.RecordingState;

/** Flight Recorder writes its files from a shutdown hook of its own, which another hook's halt would cut short. */
final class ExitRecordings {
    private static final String HOOK_THREAD = "JFR Shutdown Hook";
    private static final Duration LIMIT = Duration.ofSeconds(30);
    private static final Duration POLL = Duration.ofMillis(10);

    private ExitRecordings() {}

    /** Waits until the files are written. For a shutdown hook. */
    static void await() {
        // A runtime that was cut down with jlink may lack the module.
        if (ModuleLayer.boot().findModule("jdk.jfr").isPresent() && FlightRecorder.isInitialized()) {
            Deadline end = Deadline.in(LIMIT);
            // Hooks start in any order. Once no recording runs, the recorder's has started.
            while ((isRecording() || isHookRunning()) && end.remaining().isPositive()) {
                LockSupport.parkNanos(POLL.toNanos());
            }
        }
    }

    private static boolean isRecording() {
        return FlightRecorder.getFlightRecorder().getRecordings().stream()
                .anyMatch(recording -> recording.getState() == RecordingState.RUNNING);
    }

    private static boolean isHookRunning() {
        return Thread.getAllStackTraces().keySet().stream()
                .anyMatch(thread -> thread.getName().equals(HOOK_THREAD));
    }
}
