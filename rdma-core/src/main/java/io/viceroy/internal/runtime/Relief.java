package io.viceroy.internal.runtime;

import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.BooleanSupplier;
import java.util.function.Supplier;

/** What a node can give up when a device or a limit refuses it more memory. Thread-safe. */
public final class Relief {
    private final List<BooleanSupplier> sources = new CopyOnWriteArrayList<>();

    /** @param source frees what it can, and says whether there was anything. It may block. */
    public void add(BooleanSupplier source) {
        sources.add(source);
    }

    /** Does some work, and once more if it lacked resources and some could be freed. */
    public <T> T retrying(Supplier<T> work) {
        try {
            return work.get();
        } catch (ViceroyException e) {
            if (e.kind() == Kind.OUT_OF_RESOURCES && relieve()) {
                return work.get();
            }
            throw e;
        }
    }

    boolean relieve() {
        boolean freed = false;
        for (BooleanSupplier source : sources) {
            freed |= source.getAsBoolean();
        }
        return freed;
    }
}
