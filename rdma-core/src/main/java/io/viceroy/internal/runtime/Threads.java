package io.viceroy.internal.runtime;

import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Makes Viceroy's own threads: daemons, named for their role. */
public final class Threads {
    private static final Logger log = LoggerFactory.getLogger(Threads.class);

    private Threads() {}

    /** Returns a platform thread that has not been started. */
    public static Thread platform(String role, Runnable task) {
        return unstarted(Thread.ofPlatform().daemon(), role, task);
    }

    /** Starts a virtual thread. */
    public static void virtual(String role, Runnable task) {
        unstarted(Thread.ofVirtual(), role, task).start();
    }

    /** Waits for a thread that has been told to stop. An interrupt is kept for the caller. */
    public static void join(Thread thread) {
        boolean interrupted = false;
        while (thread.isAlive()) {
            try {
                thread.join();
            } catch (InterruptedException e) {
                interrupted = true;
            }
        }
        if (interrupted) {
            Thread.currentThread().interrupt();
        }
    }

    private static Thread unstarted(Thread.Builder builder, String role, Runnable task) {
        Leaks.Tracked tracked = Leaks.track("thread " + role);
        return builder.name("viceroy-" + role)
                .inheritInheritableThreadLocals(false)
                .uncaughtExceptionHandler((thread, failure) -> log.error("{} died", thread.getName(), failure))
                .unstarted(() -> {
                    try (tracked) {
                        task.run();
                    }
                });
    }
}
