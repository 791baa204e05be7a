package io.viceroy.internal.mesh.messaging;

import com.fasterxml.jackson.core.JacksonException;
import com.fasterxml.jackson.core.JsonGenerator;
import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.databind.DeserializationContext;
import com.fasterxml.jackson.databind.DeserializationFeature;
import com.fasterxml.jackson.databind.InjectableValues;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.ObjectReader;
import com.fasterxml.jackson.databind.ObjectWriter;
import com.fasterxml.jackson.databind.SerializerProvider;
import com.fasterxml.jackson.databind.deser.std.StdScalarDeserializer;
import com.fasterxml.jackson.databind.module.SimpleModule;
import com.fasterxml.jackson.databind.ser.std.StdScalarSerializer;
import com.fasterxml.jackson.dataformat.cbor.databind.CBORMapper;
import com.fasterxml.jackson.datatype.jdk8.Jdk8Module;
import com.fasterxml.jackson.datatype.jsr310.JavaTimeModule;
import io.viceroy.internal.runtime.failure.Failures;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.io.IOException;
import java.util.function.BiFunction;
import java.util.function.Function;
import org.apache.pekko.Done;
import org.apache.pekko.actor.typed.ActorRef;
import org.apache.pekko.actor.typed.ActorRefResolver;
import org.apache.pekko.actor.typed.ActorSystem;
import org.apache.pekko.actor.typed.javadsl.Behaviors;
import org.apache.pekko.pattern.StatusReply;
import org.jspecify.annotations.Nullable;

/** Turns messages, replies and arguments into CBOR and back, with Jackson. Thread-safe. */
public final class ValueCodec {
    /** Artery's frame of 256 KiB, less room for the envelope. */
    static final int LARGEST_BYTES = 250 * 1024;

    /** What the reference to reply to is written as. Each recipient reads one of its own in its place. */
    private static final String REPLY_TO = "reply";

    private record Parcel(@Nullable Object value) {}

    /** Stands for a {@link StatusReply}, which Jackson cannot look into. */
    private record Status(@Nullable Object value, @Nullable String error) {}

    private final ActorSystem<?> system;
    private final ActorRef<Object> placeholder;
    private final ObjectWriter writer;
    private final ObjectReader reader;

    ValueCodec(ActorSystem<?> system, MeshSystem meshSystem) {
        this.system = system;
        this.placeholder = system.systemActorOf(Behaviors.empty(), "reply-placeholder", MeshSystem.DISPATCHER);
        SimpleModule pekko = new SimpleModule();
        asText(pekko, ActorRef.class, this::write, this::read);
        asText(pekko, Done.class, _ -> "done", (_, _) -> Done.done());
        ObjectMapper mapper = CBORMapper.builder()
                .addModules(pekko, new Jdk8Module(), new JavaTimeModule())
                .setDefaultTyping(new DataTypeResolver(system.dynamicAccess().classLoader()))
                .injectableValues(new InjectableValues.Std().addValue(MeshSystem.class, meshSystem))
                .disable(DeserializationFeature.FAIL_ON_UNKNOWN_PROPERTIES)
                .build();
        this.writer = mapper.writerFor(Parcel.class);
        this.reader = mapper.readerFor(Parcel.class);
    }

    /** Returns what a caller puts in a message for the reference to reply to. */
    public <R> ActorRef<R> replyPlaceholder() {
        return placeholder.unsafeUpcast();
    }

    /** Encodes a value that is to travel inside an envelope. */
    public byte[] pack(@Nullable Object value) {
        byte[] bytes = encode(value);
        if (bytes.length > LARGEST_BYTES) {
            throw new ViceroyException(
                    Kind.OUT_OF_RESOURCES,
                    "a %s of %d bytes is over the %d that a message holds: export it as a tensor, and send the handle"
                            .formatted(nameOf(value), bytes.length, LARGEST_BYTES));
        }
        return bytes;
    }

    byte[] encode(@Nullable Object value) {
        try {
            return writer.writeValueAsBytes(new Parcel(value instanceof StatusReply<?> reply ? status(reply) : value));
        } catch (IOException e) {
            throw new ViceroyException(Kind.MISUSE, "a " + nameOf(value) + " cannot be sent: " + words(e), e);
        }
    }

    /** @param replyTo takes the place of the {@link #replyPlaceholder} */
    public @Nullable Object unpack(byte[] bytes, @Nullable ActorRef<?> replyTo) {
        try {
            Object value = reader.withAttribute(REPLY_TO, replyTo).<Parcel>readValue(bytes).value;
            if (value instanceof Status status) {
                return status.error == null ? StatusReply.success(status.value) : StatusReply.error(status.error);
            }
            return value;
        } catch (IOException | LinkageError e) {
            throw new ViceroyException(Kind.MISUSE, "a message cannot be read: " + words(e), e);
        }
    }

    private static Status status(StatusReply<?> reply) {
        return reply.isSuccess()
                ? new Status(reply.getValue(), null)
                : new Status(null, Failures.words(reply.getError()));
    }

    private String write(ActorRef<?> reference) {
        return reference.equals(placeholder)
                ? REPLY_TO
                : ActorRefResolver.get(system).toSerializationFormat(reference);
    }

    private ActorRef<?> read(String text, DeserializationContext context) {
        if (!text.equals(REPLY_TO)) {
            return ActorRefResolver.get(system).resolveActorRef(text);
        }
        if (context.getAttribute(REPLY_TO) instanceof ActorRef<?> replyTo) {
            return replyTo;
        }
        throw new IllegalArgumentException("a call's reference to reply to is good only in that call's message");
    }

    private static <T> void asText(
            SimpleModule module,
            Class<T> type,
            Function<T, String> write,
            BiFunction<String, DeserializationContext, T> read) {
        module.addSerializer(type, new StdScalarSerializer<T>(type) {
            @Override
            public void serialize(T value, JsonGenerator out, SerializerProvider provider) throws IOException {
                out.writeString(write.apply(value));
            }
        });
        module.addDeserializer(type, new StdScalarDeserializer<T>(type) {
            @Override
            public T deserialize(JsonParser in, DeserializationContext context) throws IOException {
                return read.apply(in.getText(), context);
            }
        });
    }

    private static String nameOf(@Nullable Object value) {
        return value == null ? "null" : value.getClass().getSimpleName();
    }

    private static String words(Throwable failure) {
        return failure instanceof JacksonException jackson ? jackson.getOriginalMessage() : failure.toString();
    }
}
