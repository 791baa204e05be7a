package io.viceroy.fuzz;

import static io.viceroy.fuzz.Parser.check;

import io.viceroy.internal.protocol.Codec;
import io.viceroy.internal.protocol.Message;
import java.io.ByteArrayInputStream;
import java.io.DataInputStream;
import java.io.EOFException;
import java.io.IOException;
import java.net.ProtocolException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HexFormat;
import java.util.List;

/** The control link's frames. An input is tried as a whole frame and as a body, which a mutation rarely spoils. */
final class ControlFrames implements Parser {
    private static final int MAX_FRAME_BYTES = 1 << 20;

    @Override
    public List<byte[]> seeds() throws IOException {
        Path vectors = Path.of(System.getProperty("test.root"), "wire/src/test/resources/vectors.txt");
        return Files.readAllLines(vectors).stream()
                .map(line -> HexFormat.of().parseHex(line.substring(line.indexOf(' ') + 1)))
                .toList();
    }

    @Override
    public boolean accepts(byte[] input) throws IOException {
        boolean asFrame = acceptsFrame(input);
        return acceptsBody(input) || asFrame;
    }

    private static boolean acceptsFrame(byte[] input) throws IOException {
        Message message;
        try {
            message = Codec.readFrame(new DataInputStream(new ByteArrayInputStream(input)), MAX_FRAME_BYTES);
        } catch (ProtocolException | EOFException refusal) {
            return false;
        }
        checkRoundTrip(message);
        return true;
    }

    private static boolean acceptsBody(byte[] input) throws IOException {
        Message message;
        try {
            message = Codec.decode(input);
        } catch (ProtocolException refusal) {
            return false;
        }
        checkRoundTrip(message);
        return true;
    }

    private static void checkRoundTrip(Message message) throws ProtocolException {
        // What a later release sent is understood as unknown, and never sent on.
        if (!(message instanceof Message.Unknown)) {
            check(Codec.decode(Codec.encode(message)).equals(message), "a message survives a round trip");
        }
    }
}
