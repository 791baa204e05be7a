package io.viceroy.internal.link;

import io.viceroy.internal.protocol.Codec;
import io.viceroy.internal.protocol.Message;
import io.viceroy.internal.protocol.Protocol;
import java.io.BufferedInputStream;
import java.io.BufferedOutputStream;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.net.Socket;

/** The blocking streams of a control connection, plain or TLS. */
record Frames(Socket socket, DataInputStream in, DataOutputStream out) {
    static Frames over(Socket socket) throws IOException {
        return new Frames(
                socket,
                new DataInputStream(new BufferedInputStream(socket.getInputStream())),
                new DataOutputStream(new BufferedOutputStream(socket.getOutputStream())));
    }

    void say(Message greeting) throws IOException {
        Codec.writeFrame(out, Codec.encode(greeting));
        out.flush();
    }

    Message hear() throws IOException {
        return Codec.readFrame(in, Protocol.MAX_GREETING_BYTES);
    }
}
