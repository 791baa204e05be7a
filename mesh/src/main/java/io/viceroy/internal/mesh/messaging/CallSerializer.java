package io.viceroy.internal.mesh.messaging;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.viceroy.internal.mesh.protocol.CallOutcome;
import io.viceroy.internal.mesh.protocol.Envelope;
import io.viceroy.internal.mesh.protocol.Order;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.UUID;
import org.apache.pekko.actor.ExtendedActorSystem;
import org.apache.pekko.actor.typed.ActorRef;
import org.apache.pekko.actor.typed.ActorRefResolver;
import org.jspecify.annotations.Nullable;

/**
 * Writes the envelopes of calls and broadcasts field by field, as every member costs the caller two of them. The rare
 * requests and the failures are left to the {@link ValueCodec}.
 */
public final class CallSerializer extends ValueSerializer {
    private static final int IDENTIFIER = 0x56_43_52_43;

    // The first byte. The codec's output begins with a CBOR map, which is none of these.
    private static final byte ASK = 1;
    private static final byte TELL = 2;
    private static final byte ANSWER = 3;

    private static final int HEADER_BYTES = 1 + Long.BYTES + Integer.BYTES;

    /** Every request that a process sends names that process's inbox. */
    @SuppressWarnings("ArrayRecordComponent") // It is never compared.
    private record Sender(ActorRef<Envelope> inbox, byte[] text) {}

    private volatile @Nullable Sender lastWritten;
    private volatile @Nullable Sender lastRead;

    public CallSerializer(ExtendedActorSystem system) {
        super(system);
    }

    @Override
    public int identifier() {
        return IDENTIFIER;
    }

    @Override
    public byte[] toBinary(Object envelope) {
        return switch (envelope) {
            case Envelope.Request request
            when request.order() instanceof Order.Ask ask ->
                write(ASK, request, ask.group(), ask.timeoutMillis(), ask.message());
            case Envelope.Request request
            when request.order() instanceof Order.Tell tell -> write(TELL, request, tell.group(), 0, tell.message());
            case Envelope.Answer(long call, CallOutcome outcome)
            when outcome.problem() == null ->
                header(ANSWER, call, outcome.position(), outcome.value().length)
                        .put(outcome.value())
                        .array();
            default -> super.toBinary(envelope);
        };
    }

    private byte[] write(byte kind, Envelope.Request request, UUID group, long timeoutMillis, byte[] message) {
        byte[] sender = write(request.sender());
        int bodyBytes = 3 * Long.BYTES + Character.BYTES + sender.length + message.length;
        return header(kind, request.call(), request.position(), bodyBytes)
                .putLong(group.getMostSignificantBits())
                .putLong(group.getLeastSignificantBits())
                .putLong(timeoutMillis)
                .putChar((char) sender.length)
                .put(sender)
                .put(message)
                .array();
    }

    private static ByteBuffer header(byte kind, long call, int position, int bodyBytes) {
        return ByteBuffer.allocate(HEADER_BYTES + bodyBytes)
                .put(kind)
                .putLong(call)
                .putInt(position);
    }

    @Override
    public Object fromBinaryJava(byte[] bytes, @Nullable Class<?> manifest) {
        ByteBuffer in = ByteBuffer.wrap(bytes);
        byte kind = in.get();
        if (kind != ASK && kind != TELL && kind != ANSWER) {
            return super.fromBinaryJava(bytes, manifest);
        }
        long call = in.getLong();
        int position = in.getInt();
        if (kind == ANSWER) {
            return new Envelope.Answer(call, new CallOutcome(position, take(in, in.remaining()), null));
        }
        UUID group = new UUID(in.getLong(), in.getLong());
        long timeoutMillis = in.getLong();
        ActorRef<Envelope> sender = read(take(in, in.getChar()));
        byte[] message = take(in, in.remaining());
        Order order = kind == ASK ? new Order.Ask(group, message, timeoutMillis) : new Order.Tell(group, message);
        return new Envelope.Request(call, position, sender, order);
    }

    private byte[] write(ActorRef<Envelope> inbox) {
        Sender sender = lastWritten;
        if (sender == null || !sender.inbox.equals(inbox)) {
            sender = new Sender(inbox, resolver().toSerializationFormat(inbox).getBytes(UTF_8));
            lastWritten = sender;
        }
        return sender.text;
    }

    private ActorRef<Envelope> read(byte[] text) {
        Sender sender = lastRead;
        if (sender == null || !Arrays.equals(sender.text, text)) {
            sender = new Sender(resolver().resolveActorRef(new String(text, UTF_8)), text);
            lastRead = sender;
        }
        return sender.inbox;
    }

    private static byte[] take(ByteBuffer in, int lengthBytes) {
        byte[] bytes = new byte[lengthBytes];
        in.get(bytes);
        return bytes;
    }

    private ActorRefResolver resolver() {
        return ActorRefResolver.get(system());
    }
}
