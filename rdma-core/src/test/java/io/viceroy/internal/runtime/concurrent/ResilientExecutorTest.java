package io.viceroy.internal.runtime.concurrent;

import static java.util.concurrent.TimeUnit.MINUTES;
import static org.assertj.core.api.Assertions.assertThat;

import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;

/** Which thread runs the tasks that a task adds. */
class ResilientExecutorTest {
    @AutoClose
    private final ExecutorService executor = new ResilientExecutor(Executors.newFixedThreadPool(2), 1);

    private final CompletableFuture<Thread> first = new CompletableFuture<>();
    private final CompletableFuture<Thread> added = new CompletableFuture<>();

    @Test
    void aShortChainStaysOnItsThread() throws Exception {
        executor.execute(() -> addOneAnd(() -> {}));

        assertThat(added.get(1, MINUTES)).isSameAs(first.get(1, MINUTES));
    }

    @Test
    void aLongerBacklogGetsAnotherThread() throws Exception {
        executor.execute(() -> addOneAnd(() -> {
            executor.execute(() -> {});
            added.join();
        }));

        assertThat(added.get(1, MINUTES)).isNotSameAs(first.get(1, MINUTES));
    }

    @Test
    void aTaskFromOutsideFreesWhatABlockedTaskHasAdded() throws Exception {
        executor.execute(() -> addOneAnd(added::join));
        Thread blocked = first.get(1, MINUTES);

        executor.execute(() -> {});

        assertThat(added.get(1, MINUTES)).isNotSameAs(blocked);
    }

    private void addOneAnd(Runnable rest) {
        executor.execute(() -> added.complete(Thread.currentThread()));
        first.complete(Thread.currentThread());
        rest.run();
    }
}
