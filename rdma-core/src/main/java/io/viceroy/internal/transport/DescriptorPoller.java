package io.viceroy.internal.transport;

import io.viceroy.internal.linux.PollSet;
import io.viceroy.internal.linux.Teardown;

/** A poller that sleeps on the descriptors of a native library. */
public abstract class DescriptorPoller implements Poller {
    protected final PollSet descriptors = new PollSet();
    private final Teardown teardown;

    protected DescriptorPoller(Teardown teardown) {
        this.teardown = teardown;
        teardown.add(descriptors::close);
    }

    @Override
    public final void wake() {
        descriptors.wake();
    }

    @Override
    public final void close() {
        teardown.close();
    }
}
