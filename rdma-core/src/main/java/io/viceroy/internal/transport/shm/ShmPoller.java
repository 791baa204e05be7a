package io.viceroy.internal.transport.shm;

import io.viceroy.internal.transport.Channel;
import io.viceroy.internal.transport.Poller;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.locks.LockSupport;
import org.jspecify.annotations.Nullable;

/** A channel never waits for its owner, so the only event is that another thread has left it work. */
final class ShmPoller implements Poller {
    private final AtomicBoolean isWoken = new AtomicBoolean();
    private volatile @Nullable Thread sleeper;

    @Override
    public void watch(Channel channel) {
        ((ShmChannel) channel).watchBy(this);
    }

    @Override
    public void sleep(long timeoutMillis) {
        sleeper = Thread.currentThread();
        long endNanos = System.nanoTime() + TimeUnit.MILLISECONDS.toNanos(timeoutMillis);
        while (!isWoken.getAndSet(false)
                && endNanos - System.nanoTime() > 0
                && !Thread.currentThread().isInterrupted()) {
            LockSupport.parkNanos(this, endNanos - System.nanoTime());
        }
    }

    @Override
    public void wake() {
        if (!isWoken.getAndSet(true)) {
            LockSupport.unpark(sleeper);
        }
    }

    @Override
    public void close() {}
}
