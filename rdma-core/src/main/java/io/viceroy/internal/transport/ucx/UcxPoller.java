package io.viceroy.internal.transport.ucx;

import io.viceroy.internal.linux.Teardown;
import io.viceroy.internal.transport.Channel;
import io.viceroy.internal.transport.DescriptorPoller;

/** Sleeps on the descriptors of workers. */
final class UcxPoller extends DescriptorPoller {

    UcxPoller(Teardown teardown) {
        super(teardown);
    }

    @Override
    public void watch(Channel channel) {
        Worker worker = ((UcxChannel) channel).worker();
        if (worker.arm()) {
            descriptors.add(worker.descriptor());
        } else {
            wake();
        }
    }

    @Override
    public void sleep(long timeoutMillis) {
        descriptors.await(timeoutMillis);
        descriptors.clear();
    }
}
