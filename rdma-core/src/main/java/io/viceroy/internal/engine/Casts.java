package io.viceroy.internal.engine;

import io.viceroy.internal.memory.Memory;
import io.viceroy.internal.runtime.concurrent.Futures;
import java.time.Duration;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;

/** One node's transfers that cast. No lane sees those: each is a series of plain transfers. Thread-safe. */
final class Casts {
    private final Engine engine;
    private final CastBuffers buffers;
    private final Set<CastingTransfer> running = ConcurrentHashMap.newKeySet();

    Casts(Engine engine, Memory memory) {
        this.engine = engine;
        this.buffers = new CastBuffers(memory);
        memory.onClosingInUse(region -> running.forEach(transfer -> transfer.abortIfUsing(region)));
    }

    void run(Plan plan, @Nullable Duration deadline) {
        finish(begin(plan, deadline));
    }

    Engine.Submitted submit(Plan plan, @Nullable Duration deadline) {
        CastingTransfer transfer = begin(plan, deadline);
        CompletableFuture<@Nullable Void> end = new CompletableFuture<>();
        try {
            Futures.<@Nullable Void>completeOn(Thread::startVirtualThread, end, () -> {
                finish(transfer);
                return null;
            });
        } catch (RuntimeException | Error e) {
            forget(transfer);
            throw e;
        }
        return new Engine.Submitted(transfer, end);
    }

    private CastingTransfer begin(Plan plan, @Nullable Duration deadline) {
        CastingTransfer transfer = new CastingTransfer(engine, buffers, plan, deadline);
        running.add(transfer);
        transfer.holdTensors();
        return transfer;
    }

    private void finish(CastingTransfer transfer) {
        try {
            transfer.run();
        } finally {
            forget(transfer);
        }
    }

    private void forget(CastingTransfer transfer) {
        transfer.releaseTensors();
        running.remove(transfer);
    }
}
