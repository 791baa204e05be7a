package io.viceroy.internal.protocol;

import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.core.StreamReadConstraints;
import com.fasterxml.jackson.core.StreamReadFeature;
import com.fasterxml.jackson.databind.DeserializationFeature;
import com.fasterxml.jackson.databind.MapperFeature;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.cfg.CoercionAction;
import com.fasterxml.jackson.databind.cfg.CoercionInputShape;
import com.fasterxml.jackson.dataformat.cbor.CBORFactory;
import com.fasterxml.jackson.dataformat.cbor.CBORGenerator;
import com.fasterxml.jackson.dataformat.cbor.databind.CBORMapper;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.EOFException;
import java.io.IOException;
import java.net.ProtocolException;

/** Writes and reads the control link's frames: a big-endian 32-bit length, then one message in CBOR. */
public final class Codec {
    private static final ObjectMapper CBOR = CBORMapper.builder(CBORFactory.builder()
                    .streamReadConstraints(
                            StreamReadConstraints.builder().maxNestingDepth(32).build())
                    .enable(StreamReadFeature.STRICT_DUPLICATE_DETECTION)
                    // A reason may quote any text, or be cut within a surrogate pair. Names are checked beforehand.
                    .enable(CBORGenerator.Feature.LENIENT_UTF_ENCODING)
                    .build())
            .disable(DeserializationFeature.FAIL_ON_UNKNOWN_PROPERTIES)
            .disable(DeserializationFeature.ACCEPT_FLOAT_AS_INT)
            .disable(MapperFeature.ALLOW_COERCION_OF_SCALARS)
            .enable(DeserializationFeature.FAIL_ON_NULL_FOR_PRIMITIVES)
            .enable(DeserializationFeature.FAIL_ON_NUMBERS_FOR_ENUMS)
            .enable(DeserializationFeature.FAIL_ON_TRAILING_TOKENS)
            .withCoercionConfigDefaults(coercions -> coercions
                    .setCoercion(CoercionInputShape.Integer, CoercionAction.Fail)
                    .setCoercion(CoercionInputShape.Float, CoercionAction.Fail)
                    .setCoercion(CoercionInputShape.Boolean, CoercionAction.Fail)
                    .setCoercion(CoercionInputShape.String, CoercionAction.Fail)
                    .setCoercion(CoercionInputShape.EmptyString, CoercionAction.Fail))
            .annotationIntrospector(new RequiredComponents())
            .build();

    private Codec() {}

    public static byte[] encode(Message message) {
        try {
            return CBOR.writeValueAsBytes(message);
        } catch (JsonProcessingException e) {
            throw new IllegalStateException("cannot encode " + message.getClass(), e);
        }
    }

    public static Message decode(byte[] body) throws ProtocolException {
        Message message;
        boolean typed;
        try (JsonParser parser = new UnicodeParser(CBOR.createParser(body))) {
            message = CBOR.readValue(parser, Message.class);
            // Jackson takes a missing type for an unknown one.
            typed = message != null
                    && (!(message instanceof Message.Unknown)
                            || CBOR.readTree(body).path("type").isTextual());
        } catch (JsonProcessingException e) {
            throw malformed(e.getOriginalMessage(), e);
        } catch (IOException | RuntimeException e) {
            throw malformed(e.toString(), e);
        }
        if (!typed) {
            throw new ProtocolException("malformed message: it has no type");
        }
        return message;
    }

    public static void writeFrame(DataOutputStream out, byte[] body) throws IOException {
        out.writeInt(body.length);
        out.write(body);
    }

    public static Message readFrame(DataInputStream in, int maxBytes) throws IOException {
        int length = in.readInt();
        if (length < 1 || length > maxBytes) {
            throw new ProtocolException(
                    "a frame of %s bytes is not within 1..%d".formatted(Integer.toUnsignedString(length), maxBytes));
        }
        // This grows with the bytes that arrive, so a length alone costs nothing.
        byte[] body = in.readNBytes(length);
        if (body.length < length) {
            throw new EOFException("the connection ended inside a frame");
        }
        return decode(body);
    }

    private static ProtocolException malformed(String why, Exception cause) {
        ProtocolException malformed = new ProtocolException("malformed message: " + why);
        malformed.initCause(cause);
        return malformed;
    }
}
