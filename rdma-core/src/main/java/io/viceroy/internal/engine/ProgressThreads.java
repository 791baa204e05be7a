package io.viceroy.internal.engine;

import io.viceroy.internal.runtime.Settings;
import io.viceroy.internal.transport.Domain;
import java.util.ArrayDeque;
import java.util.HashMap;
import java.util.Map;

/** A few progress threads for each domain, started as lanes need them and given out in turn. */
public final class ProgressThreads implements Driver.Pool {
    private final Settings settings;
    private final Map<Domain, ArrayDeque<ProgressThread>> byDomain = new HashMap<>();

    public ProgressThreads(Settings settings) {
        this.settings = settings;
    }

    @Override
    public synchronized Driver assign(Domain domain) {
        ArrayDeque<ProgressThread> threads = byDomain.computeIfAbsent(domain, _ -> new ArrayDeque<>());
        ProgressThread thread =
                threads.size() < settings.progressThreads() ? new ProgressThread(domain, settings) : threads.remove();
        threads.add(thread);
        return thread;
    }

    @Override
    public synchronized void close() {
        byDomain.values().forEach(threads -> threads.forEach(ProgressThread::close));
        byDomain.clear();
    }
}
