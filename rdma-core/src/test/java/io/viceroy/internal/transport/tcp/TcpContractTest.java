package io.viceroy.internal.transport.tcp;

import io.viceroy.internal.protocol.RemoteKey;
import io.viceroy.internal.transport.Transport;
import io.viceroy.internal.transport.contract.TransportContract;

class TcpContractTest extends TransportContract {
    @Override
    protected Transport transport() {
        return new TcpTransport();
    }

    @Override
    protected boolean needsPort() {
        return true;
    }

    @Override
    public RemoteKey forge(RemoteKey key) {
        RemoteKey.Tcp real = (RemoteKey.Tcp) key;
        return new RemoteKey.Tcp(real.index(), real.secret() + 1, false);
    }
}
