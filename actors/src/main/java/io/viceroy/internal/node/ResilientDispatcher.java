package io.viceroy.internal.node;

import com.typesafe.config.Config;
import io.viceroy.internal.runtime.concurrent.ResilientExecutor;
import io.viceroy.internal.runtime.failure.Faults;
import java.util.concurrent.ThreadFactory;
import java.util.concurrent.atomic.AtomicLong;
import org.apache.pekko.dispatch.DispatcherConfigurator;
import org.apache.pekko.dispatch.DispatcherPrerequisites;
import org.apache.pekko.dispatch.ExecutorServiceConfigurator;
import org.apache.pekko.dispatch.ExecutorServiceFactory;
import org.apache.pekko.dispatch.MonitorableThreadFactory;

/**
 * Pekko's usual dispatcher, on a {@link ResilientExecutor}. On Pekko's own threads an error ends the actor system or the
 * JVM, and a mailbox that once fails to get a thread is never run again. Settings name this as a dispatcher's type.
 */
public final class ResilientDispatcher extends DispatcherConfigurator {
    /** An optional setting: see {@link ResilientExecutor#ResilientExecutor(java.util.concurrent.ExecutorService, int)}. */
    private static final String BACKLOG = "backlog-per-thread";

    public ResilientDispatcher(Config config, DispatcherPrerequisites prerequisites) {
        super(config, prerequisites);
    }

    @Override
    public ExecutorServiceConfigurator configureExecutor() {
        ExecutorServiceConfigurator usual = super.configureExecutor();
        int backlog = config().hasPath(BACKLOG) ? config().getInt(BACKLOG) : 0;
        return new ExecutorServiceConfigurator(config(), prerequisites()) {
            @Override
            public ExecutorServiceFactory createExecutorServiceFactory(String id, ThreadFactory threads) {
                ExecutorServiceFactory pools = usual.createExecutorServiceFactory(id, reportingErrors(threads));
                return () -> new ResilientExecutor(pools.createExecutorService(), backlog);
            }
        };
    }

    /** A pool's own code can run out of memory too, between tasks. */
    private static ThreadFactory reportingErrors(ThreadFactory threads) {
        MonitorableThreadFactory pekkos = (MonitorableThreadFactory) threads;
        return new MonitorableThreadFactory(
                pekkos.name(),
                pekkos.daemonic(),
                pekkos.contextClassLoader(),
                (_, failure) -> Faults.report(failure),
                new AtomicLong());
    }
}
