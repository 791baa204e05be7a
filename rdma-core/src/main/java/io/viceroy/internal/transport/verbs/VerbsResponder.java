package io.viceroy.internal.transport.verbs;

import io.viceroy.internal.linux.Teardown;
import io.viceroy.internal.protocol.ConnectionInfo;
import io.viceroy.internal.transport.Responder;

/** The owner's queue pair. The NIC does all its work. */
record VerbsResponder(QueuePair queuePair, Tenant tenant, Teardown teardown) implements Responder {
    @Override
    public ConnectionInfo info() {
        return queuePair.info();
    }

    @Override
    public boolean fence() {
        if (!queuePair.halt()) {
            teardown.close();
        }
        return true;
    }

    @Override
    public void close() {
        teardown.close();
    }
}
