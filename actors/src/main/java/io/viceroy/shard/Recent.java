package io.viceroy.shard;

import java.util.LinkedHashMap;
import java.util.SequencedMap;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** The last few results of a costly function. Thread-safe: two threads may compute one result, and neither waits for the other. */
final class Recent<K, V> {
    private final int capacity;
    private final SequencedMap<K, V> results = new LinkedHashMap<>();

    Recent(int capacity) {
        this.capacity = capacity;
    }

    V get(K key, Supplier<V> compute) {
        V known = lookUp(key);
        V result = known != null ? known : compute.get();
        keep(key, result);
        return result;
    }

    private synchronized @Nullable V lookUp(K key) {
        return results.get(key);
    }

    private synchronized void keep(K key, V result) {
        results.putLast(key, result);
        if (results.size() > capacity) {
            results.pollFirstEntry();
        }
    }
}
