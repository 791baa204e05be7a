package io.viceroy.cli;

import java.io.Closeable;
import java.io.IOException;

/** Closes something if SIGTERM or SIGINT comes while the hook is open. */
final class ExitHook implements AutoCloseable {
    private final Thread thread;

    ExitHook(Closeable resource) {
        thread = Thread.ofPlatform().name("viceroy-exit").unstarted(() -> {
            try {
                resource.close();
            } catch (IOException e) {
                Main.fail(e);
            }
        });
        Runtime.getRuntime().addShutdownHook(thread);
    }

    @Override
    public void close() {
        try {
            Runtime.getRuntime().removeShutdownHook(thread);
        } catch (IllegalStateException _) {
            // The signal has come, and the hook is running.
        }
    }
}
