package io.viceroy.internal.engine;

import io.viceroy.internal.runtime.Environment;
import io.viceroy.internal.transport.Domain;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.function.Function;

/**
 * A few progress threads for each domain, started as lanes need them. A new lane goes to the one with the fewest
 * lanes to its owner, so that stripes run side by side.
 */
public final class ProgressThreads implements Driver.Pool {
    private final Function<Domain, Environment> environments;
    private final Map<Domain, List<ProgressThread>> byDomain = new HashMap<>();

    /** @param environments gives each domain's own, whose actor supervises the threads */
    public ProgressThreads(Function<Domain, Environment> environments) {
        this.environments = environments;
    }

    @Override
    public synchronized Driver assign(Domain domain, UUID owner) {
        Environment environment = environments.apply(domain);
        List<ProgressThread> threads = byDomain.computeIfAbsent(domain, _ -> new ArrayList<>());
        // A batch may use only each owner's first lane, so ties must not put all of those on one thread.
        if (threads.stream().allMatch(each -> each.lanesTo(owner) == 0)) {
            Collections.rotate(threads, -1);
        }
        if (threads.size() < environment.settings().progressThreads()
                && threads.stream().allMatch(each -> each.assignedLanes() > 0)) {
            threads.add(new ProgressThread(domain, environment));
        }
        ProgressThread thread = Collections.min(
                threads,
                Comparator.<ProgressThread>comparingInt(each -> each.lanesTo(owner))
                        .thenComparingInt(ProgressThread::assignedLanes));
        thread.laneAssigned(owner);
        return thread;
    }

    @Override
    public synchronized void close() {
        byDomain.values().forEach(threads -> threads.forEach(ProgressThread::close));
        byDomain.clear();
    }
}
