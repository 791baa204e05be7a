package io.viceroy.internal.transport.fabric;

import io.viceroy.internal.linux.Teardown;
import io.viceroy.internal.transport.Channel;
import io.viceroy.internal.transport.DescriptorPoller;
import java.util.Collections;
import java.util.IdentityHashMap;
import java.util.Set;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;

/** Sleeps on the descriptors of completion queues, and only for a moment if a channel has none that would wake it. */
final class FabricPoller extends DescriptorPoller {
    private static final long NO_TICK = Long.MAX_VALUE;

    // A channel may be watched many times before one sleep.
    private final Set<Channel> watched = Collections.newSetFromMap(new IdentityHashMap<>());
    private long tickNanos = NO_TICK;

    FabricPoller(Teardown teardown) {
        super(teardown);
    }

    @Override
    public void watch(Channel channel) {
        FabricChannel own = (FabricChannel) channel;
        CompletionQueue queue = own.queue();
        if (own.tickNanos() > 0) {
            tickNanos = Math.min(tickNanos, own.tickNanos());
        } else if (queue.descriptor() != CompletionQueue.NO_DESCRIPTOR) {
            if (!queue.arm()) {
                wake();
            } else if (watched.add(channel)) {
                descriptors.add(queue.descriptor());
            }
        }
    }

    @Override
    public void sleep(long timeoutMillis) {
        if (tickNanos < TimeUnit.MILLISECONDS.toNanos(Math.min(1, timeoutMillis))) {
            LockSupport.parkNanos(tickNanos);
        } else {
            descriptors.await(Math.min(timeoutMillis, TimeUnit.NANOSECONDS.toMillis(tickNanos)));
        }
        tickNanos = NO_TICK;
        watched.clear();
        descriptors.clear();
    }
}
