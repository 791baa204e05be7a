package io.viceroy.internal.shm;

import io.viceroy.internal.protocol.RemoteKey;
import io.viceroy.internal.transport.Transport;
import io.viceroy.internal.transport.contract.TransportContract;
import io.viceroy.testing.Needs;
import java.util.UUID;

class ShmContractTest extends TransportContract {
    @Override
    protected Transport transport() {
        Needs.linux();
        return new ShmTransport();
    }

    @Override
    public RemoteKey forge(RemoteKey key) {
        RemoteKey.Shm real = (RemoteKey.Shm) key;
        return new RemoteKey.Shm(real.descriptor(), UUID.randomUUID(), real.offset(), real.access());
    }

    @Override
    protected boolean needsPort() {
        return false;
    }
}
