package io.viceroy.mesh;

import java.io.ByteArrayOutputStream;
import java.io.FilterInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.net.InetAddress;
import java.net.Socket;

/**
 * Sends what was written in one piece, at the next read. A server that refuses a certificate hangs up at once, so a client
 * that is still writing its handshake would meet a broken pipe in place of the alert.
 */
final class CorkedSocket extends Socket {
    private final ByteArrayOutputStream unsent = new ByteArrayOutputStream();

    CorkedSocket(int port) throws IOException {
        super(InetAddress.getLoopbackAddress(), port);
        setSoTimeout((int) Rig.PATIENCE.toMillis());
    }

    @Override
    public OutputStream getOutputStream() {
        return unsent;
    }

    @Override
    public InputStream getInputStream() throws IOException {
        OutputStream wire = super.getOutputStream();
        return new FilterInputStream(super.getInputStream()) {
            @Override
            public int read(byte[] into, int offset, int length) throws IOException {
                unsent.writeTo(wire);
                unsent.reset();
                return super.read(into, offset, length);
            }
        };
    }
}
