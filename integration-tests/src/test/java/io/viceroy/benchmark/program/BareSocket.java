package io.viceroy.benchmark.program;

import java.io.EOFException;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.StandardSocketOptions;
import java.nio.ByteBuffer;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;

/**
 * {@code BareSocket BYTES [PORT]}: the floor of tcp. One blocking connection moves native buffers, with no key, bound
 * or deadline. A request is a kind and a length, and a write is acknowledged once it is in place.
 */
public final class BareSocket {
    private static final int READ_TABLE = 0;
    private static final int READ_SINK = 1;
    private static final int WRITE_SINK = 2;

    private final SocketChannel socket;
    private final ByteBuffer header = ByteBuffer.allocateDirect(2 * Integer.BYTES);

    private BareSocket(SocketChannel socket) throws IOException {
        this.socket = socket.setOption(StandardSocketOptions.TCP_NODELAY, true);
    }

    public static void main(String[] arguments) throws IOException {
        MemorySegment memory = Words.allocate(Long.parseLong(arguments[0]));
        if (arguments.length == 1) {
            listen(memory);
            return;
        }
        try (SocketChannel socket = SocketChannel.open(loopback(Integer.parseInt(arguments[1])))) {
            BareSocket client = new BareSocket(socket);
            Dialogue.answer((verb, numbers) -> client.prepare(verb, memory.asSlice(0, numbers[0])));
        }
    }

    private static void listen(MemorySegment table) throws IOException {
        MemorySegment sink = Words.allocate(table.byteSize());
        try (ServerSocketChannel listener = ServerSocketChannel.open().bind(loopback(0))) {
            Thread.ofPlatform().daemon().start(() -> {
                try (SocketChannel socket = listener.accept()) {
                    new BareSocket(socket).serve(table.asByteBuffer(), sink.asByteBuffer());
                } catch (EOFException e) {
                    // The client has finished.
                } catch (IOException e) {
                    System.err.println("The bare socket's server has stopped: " + e);
                }
            });
            Dialogue.serveAt(listener.socket().getLocalPort());
        }
    }

    private void serve(ByteBuffer table, ByteBuffer sink) throws IOException {
        while (true) {
            receive(header);
            int kind = header.getInt(0);
            ByteBuffer buffer = (kind == READ_TABLE ? table : sink).limit(header.getInt(Integer.BYTES));
            if (kind == WRITE_SINK) {
                receive(buffer);
                send(header);
            } else {
                send(buffer);
            }
        }
    }

    private Trial prepare(String verb, MemorySegment memory) {
        ByteBuffer buffer = memory.asByteBuffer();
        return verb.equals("read")
                ? Trials.reading(memory, () -> read(READ_TABLE, buffer))
                : Trials.writing(memory, () -> write(buffer), () -> read(READ_SINK, buffer));
    }

    private void read(int kind, ByteBuffer destination) throws IOException {
        request(kind, destination);
        receive(destination);
    }

    private void write(ByteBuffer source) throws IOException {
        request(WRITE_SINK, source);
        send(source);
        receive(header);
    }

    private void request(int kind, ByteBuffer buffer) throws IOException {
        send(header.putInt(0, kind).putInt(Integer.BYTES, buffer.limit()));
    }

    private void send(ByteBuffer buffer) throws IOException {
        buffer.rewind();
        while (buffer.hasRemaining()) {
            socket.write(buffer);
        }
    }

    private void receive(ByteBuffer buffer) throws IOException {
        buffer.rewind();
        while (buffer.hasRemaining()) {
            if (socket.read(buffer) < 0) {
                throw new EOFException("the other side has closed the socket");
            }
        }
    }

    private static InetSocketAddress loopback(int port) {
        return new InetSocketAddress(InetAddress.getLoopbackAddress(), port);
    }
}
