package io.viceroy.mesh;

import static io.viceroy.internal.runtime.failure.Failures.misuse;

import com.fasterxml.jackson.core.JsonGenerator;
import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.JsonToken;
import com.fasterxml.jackson.core.type.TypeReference;
import com.fasterxml.jackson.databind.DeserializationContext;
import com.fasterxml.jackson.databind.DeserializationFeature;
import com.fasterxml.jackson.databind.JavaType;
import com.fasterxml.jackson.databind.JsonDeserializer;
import com.fasterxml.jackson.databind.JsonMappingException;
import com.fasterxml.jackson.databind.JsonSerializer;
import com.fasterxml.jackson.databind.MapperFeature;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.PropertyNamingStrategies;
import com.fasterxml.jackson.databind.SerializationFeature;
import com.fasterxml.jackson.databind.SerializerProvider;
import com.fasterxml.jackson.databind.json.JsonMapper;
import com.fasterxml.jackson.databind.module.SimpleModule;
import com.fasterxml.jackson.datatype.jdk8.Jdk8Module;
import com.fasterxml.jackson.datatype.jsr310.JavaTimeModule;
import io.viceroy.internal.mesh.protocol.PythonMessage;
import io.viceroy.internal.mesh.protocol.PythonMessage.Outcome;
import io.viceroy.internal.mesh.protocol.PythonMessage.PythonCall;
import io.viceroy.wire.RemoteTensor;
import java.io.IOException;
import java.lang.reflect.RecordComponent;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.function.BiFunction;
import java.util.stream.Stream;
import org.apache.pekko.Done;
import org.apache.pekko.actor.typed.ActorRef;
import org.apache.pekko.pattern.StatusReply;
import org.jspecify.annotations.Nullable;

/** Turns a caller's records into calls of Python methods, and what those return into the replies that it expects. */
final class PythonRecords {
    private static final PropertyNamingStrategies.SnakeCaseStrategy SNAKE_CASE =
            new PropertyNamingStrategies.SnakeCaseStrategy();
    private static final TypeReference<Map<String, @Nullable Object>> KEYWORDS = new TypeReference<>() {};
    private static final ObjectMapper PLAIN = JsonMapper.builder()
            .addModules(new Jdk8Module(), new JavaTimeModule(), specialValues())
            .propertyNamingStrategy(SNAKE_CASE)
            .disable(SerializationFeature.WRITE_DATES_AS_TIMESTAMPS)
            .disable(MapperFeature.ALLOW_COERCION_OF_SCALARS)
            .disable(DeserializationFeature.ACCEPT_FLOAT_AS_INT, DeserializationFeature.FAIL_ON_UNKNOWN_PROPERTIES)
            .enable(
                    DeserializationFeature.FAIL_ON_NULL_FOR_PRIMITIVES,
                    DeserializationFeature.FAIL_ON_MISSING_CREATOR_PROPERTIES)
            .build();

    private PythonRecords() {}

    static Map<String, @Nullable Object> arguments(Object record) {
        return withoutReferences(record, keywords(record));
    }

    private static Map<String, @Nullable Object> withoutReferences(
            Object record, Map<String, @Nullable Object> arguments) {
        if (arguments.values().stream().anyMatch(ActorRef.class::isInstance)) {
            throw misuse("a " + nameOf(record) + " holds an ActorRef, which Python takes only as a call's reply");
        }
        return arguments;
    }

    static PythonCall notice(Object record) {
        return new PythonCall(methodOf(record), arguments(record), null, false);
    }

    static PythonCall question(Object record, ActorRef<Outcome> replyTo) {
        boolean survives = replyType(record).hasRawClass(StatusReply.class);
        Map<String, @Nullable Object> arguments = keywords(record);
        if (!arguments.values().remove(replyTo)) {
            throw misuse("the ActorRef of a " + nameOf(record) + " must be the one that the call gives");
        }
        return new PythonCall(methodOf(record), withoutReferences(record, arguments), replyTo, survives);
    }

    /** Returns the reply to a question, in the type that its record declares. */
    static Object reply(Object record, Outcome outcome) {
        JavaType type = replyType(record);
        return switch (outcome) {
            case PythonMessage.Mismatch mismatch -> throw misuse(mismatch.reason());
            case PythonMessage.Raised raised -> StatusReply.error(raised.traceback());
            case PythonMessage.Result result ->
                type.hasRawClass(StatusReply.class)
                        ? StatusReply.success(typed(record, result.value(), type.containedTypeOrUnknown(0)))
                        : typed(record, result.value(), type);
        };
    }

    private static Object typed(Object record, @Nullable Object plain, JavaType type) {
        if (type.hasRawClass(Done.class)) {
            return Done.done();
        }
        String unfit = "the result of %s() is no %s: ".formatted(methodOf(record), type.toCanonical());
        Object value;
        try {
            value = PLAIN.convertValue(plain, type);
        } catch (IllegalArgumentException e) {
            throw misuse(unfit + words(e));
        }
        if (value == null) {
            throw misuse(unfit + "it is None, which only Done and Optional stand for");
        }
        return value;
    }

    private static JavaType replyType(Object record) {
        List<RecordComponent> references = replyComponents(record);
        if (references.size() != 1) {
            throw misuse("a call to Python needs exactly one ActorRef, and a %s has %d"
                    .formatted(nameOf(record), references.size()));
        }
        return PLAIN.constructType(references.getFirst().getGenericType()).containedTypeOrUnknown(0);
    }

    private static List<RecordComponent> replyComponents(Object record) {
        checkIsRecord(record);
        return Stream.of(record.getClass().getRecordComponents())
                .filter(component -> component.getType() == ActorRef.class)
                .toList();
    }

    private static Map<String, @Nullable Object> keywords(Object record) {
        checkIsRecord(record);
        try {
            return PLAIN.convertValue(record, KEYWORDS);
        } catch (IllegalArgumentException e) {
            throw misuse("a " + nameOf(record) + " cannot be sent to Python: " + words(e));
        }
    }

    private static SimpleModule specialValues() {
        SimpleModule module = new SimpleModule();
        embed(module, RemoteTensor.class, (handle, _) -> handle);
        embed(module, Duration.class, (time, _) -> time.getSeconds() + time.getNano() / 1e9);
        embed(module, ActorRef.class, (reference, isComponent) -> isComponent ? reference : null);
        embed(module, ActorMesh.class, (_, _) -> null);
        return module.addDeserializer(RemoteTensor.class, new JsonDeserializer<>() {
            @Override
            public RemoteTensor deserialize(JsonParser in, DeserializationContext context) throws IOException {
                if (in.hasToken(JsonToken.VALUE_EMBEDDED_OBJECT)
                        && in.getEmbeddedObject() instanceof RemoteTensor handle) {
                    return handle;
                }
                throw JsonMappingException.from(in, "a viceroy.Handle was expected");
            }
        });
    }

    /** @param plain is told whether the value is a component of the message itself, and returns null to refuse it */
    private static <T> void embed(SimpleModule module, Class<T> type, BiFunction<T, Boolean, @Nullable Object> plain) {
        module.addSerializer(type, new JsonSerializer<T>() {
            @Override
            public void serialize(T value, JsonGenerator out, SerializerProvider provider) throws IOException {
                var parent = out.getOutputContext().getParent();
                Object embedded = plain.apply(value, parent != null && parent.inRoot());
                if (embedded == null) {
                    throw JsonMappingException.from(out, "Python cannot use an " + type.getSimpleName());
                }
                out.writeEmbeddedObject(embedded);
            }
        });
    }

    private static void checkIsRecord(Object message) {
        if (!(message instanceof Record)) {
            throw misuse("Python actors take records, and a " + nameOf(message) + " is none");
        }
    }

    private static String methodOf(Object record) {
        return SNAKE_CASE.translate(nameOf(record));
    }

    private static String nameOf(Object record) {
        return record.getClass().getSimpleName();
    }

    private static @Nullable String words(IllegalArgumentException failure) {
        return failure.getCause() instanceof JsonMappingException cause
                ? cause.getOriginalMessage()
                : failure.getMessage();
    }
}
