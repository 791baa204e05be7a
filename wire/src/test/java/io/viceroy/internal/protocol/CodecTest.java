package io.viceroy.internal.protocol;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;

import com.fasterxml.jackson.core.JsonPointer;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import com.fasterxml.jackson.dataformat.cbor.databind.CBORMapper;
import io.viceroy.wire.Access;
import io.viceroy.wire.DType;
import io.viceroy.wire.Layout;
import io.viceroy.wire.RemoteTensor;
import io.viceroy.wire.ViceroyException.Kind;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.EOFException;
import java.io.IOException;
import java.net.ProtocolException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.UUID;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

class CodecTest {
    private static final String EXAMPLES = "io.viceroy.internal.protocol.VectorsTest#names";
    private static final String OPTIONAL_FIELDS =
            "/log(/name)?|/handles?(/0)?/name|/grants/0/(way|cards|key/signals)|/cards|/info/path|/whereabouts|/entry/relay|.*/(shards|metadata)|.*/(header|sharding|metadata)/name";
    private static final ObjectMapper CBOR = new CBORMapper();
    private static final ObjectMapper JSON = new ObjectMapper();

    @ParameterizedTest
    @MethodSource(EXAMPLES)
    void aMissingOrNullFieldIsRefused(String name) throws IOException {
        for (JsonPointer field : places(name)) {
            String path = field.toString();
            if (path.matches(OPTIONAL_FIELDS) || (name.equals("sets") && path.equals("/directory"))) {
                continue;
            }
            assertRefused(with(name, field, "null"), "null at " + field);
            if (tree(name).at(field.head()) instanceof ObjectNode && !path.startsWith("/values/")) {
                JsonNode lacking = tree(name);
                ((ObjectNode) lacking.at(field.head())).remove(field.last().getMatchingProperty());
                assertRefused(lacking, "no " + field);
            }
        }
    }

    @ParameterizedTest
    @MethodSource(EXAMPLES)
    void aFieldOfAnotherTypeIsRefused(String name) throws IOException {
        for (JsonPointer field : places(name)) {
            JsonNode right = tree(name).at(field);
            for (String json : List.of("1", "1.5", "true", "\"1\"", "\"\"", "[[]]")) {
                JsonNode wrong = JSON.readTree(json);
                if (wrong.getNodeType() != right.getNodeType() || wrong.isDouble()) {
                    assertRefused(with(name, field, json), json + " at " + field);
                }
            }
        }
    }

    @ParameterizedTest
    @MethodSource(EXAMPLES)
    void unknownFieldsAndTheOrderOfFieldsDoNotMatter(String name) throws IOException {
        JsonNode newer = tree(name);
        for (JsonPointer field : places(name)) {
            if (newer.at(field.head()) instanceof ObjectNode parent
                    && !field.toString().startsWith("/values/")) {
                parent.set("later", JSON.readTree("{\"a\": [1, null]}"));
            }
        }
        ((ObjectNode) newer).set("type", ((ObjectNode) newer).remove("type"));

        assertThat(decode(newer)).isEqualTo(Examples.all().get(name));
    }

    @ParameterizedTest
    @CsvSource({
        "hello, /oldestVersion, 0, oldestVersion",
        "hello, /oldestVersion, 3, oldestVersion",
        "hello, /newestVersion, 4294967297, out of range",
        "hello, /nonce, '\"a1\"', nonce",
        "challenge, /silenceMillis, 99, silenceMillis",
        "proof, /proofs/0, '\"zz\"', proof",
        "welcome, /access, '\"ALL\"', ALL",
        "lookup, /name, '\"\"', name",
        "listing, /handles, [], handles",
        "found, /handle/length, 10, export of 10 bytes",
        "found, /handle/owner, '\"no port\"', HOST:PORT",
        "found, /handle/layout/offset, -1, outside",
        "found, /handle/layout/shape/0, -1, negative",
        "found, /handle/layout/strides/0, 9223372036854775807, too large",
        "connected-verbs, /info/qpn, 16777216, qpn",
        "connected-verbs, /info/mtuBytes, 1000, mtuBytes",
        "connected-verbs, /info/transport, '\"pigeon\"', pigeon",
        "attached-verbs, /grants/0/key/rkey, 4294967296, rkey",
        "attached-tcp, /grants/0/key/slot, -1, slot",
        "attached-tcp, /grants/0/length, -1, length"
    })
    void aValueOutOfRangeIsRefusedByName(String name, String field, String json, String words) {
        assertThatThrownBy(() -> decode(with(name, JsonPointer.compile(field), json)))
                .isInstanceOf(ProtocolException.class)
                .hasMessageContaining(words);
    }

    @Test
    void tooManyItemsAreRefused() throws IOException {
        JsonNode attach = tree("attach");
        ArrayNode ids = (ArrayNode) attach.get("ids");
        ids.addAll(Collections.nCopies(Protocol.MAX_ITEMS, ids.get(0)));

        assertThatThrownBy(() -> decode(attach)).hasMessageContaining("the size of ids");
    }

    @Test
    void aMessageAndAFailureOfALaterReleaseAreTolerated() throws IOException {
        assertThat(decode(JSON.readTree("{\"type\": \"later\", \"a\": [1]}"))).isEqualTo(new Message.Unknown());
        assertThat(new Problem("LATER", "why").toException().kind()).isEqualTo(Kind.REFUSED);
    }

    @Test
    void aReasonThatIsCutWithinACharacterIsStillSent() throws IOException {
        Message failed = new Message.Failed(1, new Problem("REFUSED", "x" + "😀".repeat(1000)));

        assertThat(Codec.decode(Codec.encode(failed)))
                .isEqualTo(new Message.Failed(1, new Problem("REFUSED", "x" + "😀".repeat(999) + "\uFFFD")));
    }

    /** As a field's value and as a map's key: half of a surrogate pair, and a code point past the last. */
    @ParameterizedTest
    @ValueSource(strings = {"eda08078", "f5808080"})
    void textThatIsNoUnicodeIsRefused(String hex) {
        for (Message message : List.of(new Message.Lookup(1, "~~~~"), new Message.Stats(1, Map.of("~~~~", 1L)))) {
            String damaged = HexFormat.of().formatHex(Codec.encode(message)).replace("7e7e7e7e", hex);

            assertThatThrownBy(() -> Codec.decode(HexFormat.of().parseHex(damaged)))
                    .isInstanceOf(ProtocolException.class);
        }
    }

    /** Null, a number, an empty map, an empty list, {@code ["later", {}]}, and a request given twice. */
    @ParameterizedTest
    @ValueSource(
            strings = {
                "f6",
                "01",
                "a0",
                "80",
                "82656c61746572a0",
                "a364747970656772657469726564677265717565737401677265717565737402"
            })
    void whatIsNoMessageIsRefused(String hex) {
        assertThatThrownBy(() -> Codec.decode(HexFormat.of().parseHex(hex))).isInstanceOf(ProtocolException.class);
    }

    @ParameterizedTest
    @MethodSource(EXAMPLES)
    void damagedBytesGiveAMessageOrAProtocolError(String name) {
        byte[] whole = Codec.encode(Examples.all().get(name));
        Random random = new Random(name.hashCode());
        for (int length = 0; length <= whole.length + 1; length++) {
            byte[] resized = Arrays.copyOf(whole, length);
            if (length != whole.length) {
                assertThatThrownBy(() -> Codec.decode(resized)).isInstanceOf(ProtocolException.class);
            }
            byte[] damaged = whole.clone();
            damaged[length % whole.length] = (byte) random.nextInt();
            Throwable thrown = catchThrowable(() -> Codec.decode(damaged));
            assertThat(thrown == null || thrown instanceof ProtocolException)
                    .as("%s gave %s", HexFormat.of().formatHex(damaged), thrown)
                    .isTrue();
        }
    }

    @Test
    void aFrameIsCheckedAgainstItsLength() throws IOException {
        Message lookup = Examples.all().get("lookup");
        ByteArrayOutputStream out = new ByteArrayOutputStream();
        Codec.writeFrame(new DataOutputStream(out), Codec.encode(lookup));
        byte[] frame = out.toByteArray();

        assertThat(readFrame(frame, frame.length - 4)).isEqualTo(lookup);
        assertThatThrownBy(() -> readFrame(frame, frame.length - 5)).isInstanceOf(ProtocolException.class);
        assertThatThrownBy(() -> readFrame(Arrays.copyOf(frame, 9), 100)).isInstanceOf(EOFException.class);
        assertThatThrownBy(() -> readFrame(new byte[] {-1, -1, -1, -1}, 100)).hasMessageContaining("4294967295");
    }

    @Test
    void aFullPageOfTheLargestHandlesFitsInAFrame() {
        long[] shape = LongStream.range(0, 64).map(i -> i < 59 ? 2 : 1).toArray();
        RemoteTensor largest = new RemoteTensor(
                "h".repeat(253) + ":65535",
                UUID.randomUUID(),
                UUID.randomUUID(),
                "語".repeat(Protocol.MAX_NAME_LENGTH),
                Long.MAX_VALUE,
                Access.READ_WRITE,
                Layout.of(DType.F8_E4M3FNUZ, shape));

        assertThat(Codec.encode(new Message.Listing(1, Collections.nCopies(Protocol.MAX_ITEMS, largest), true)).length)
                .isLessThan(Protocol.MAX_FRAME_BYTES);
    }

    private static Message readFrame(byte[] bytes, int maxBytes) throws IOException {
        return Codec.readFrame(new DataInputStream(new ByteArrayInputStream(bytes)), maxBytes);
    }

    private static void assertRefused(JsonNode tree, String what) {
        assertThat(catchThrowable(() -> decode(tree))).as(what).isInstanceOf(ProtocolException.class);
    }

    private static Message decode(JsonNode tree) throws IOException {
        return Codec.decode(CBOR.writeValueAsBytes(tree));
    }

    private static JsonNode tree(String name) throws IOException {
        return CBOR.readTree(Codec.encode(Examples.all().get(name)));
    }

    private static JsonNode with(String name, JsonPointer field, String json) throws IOException {
        JsonNode root = tree(name);
        JsonNode parent = root.at(field.head());
        if (parent instanceof ArrayNode array) {
            array.set(field.last().getMatchingIndex(), JSON.readTree(json));
        } else {
            ((ObjectNode) parent).set(field.last().getMatchingProperty(), JSON.readTree(json));
        }
        return root;
    }

    /** Returns the place of every field and list item, at any depth. */
    private static List<JsonPointer> places(String name) throws IOException {
        JsonNode root = tree(name);
        List<JsonPointer> places = new ArrayList<>(List.of(JsonPointer.empty()));
        for (int next = 0; next < places.size(); next++) {
            JsonPointer place = places.get(next);
            JsonNode node = root.at(place);
            node.forEachEntry((key, _) -> places.add(place.appendProperty(key)));
            for (int index = 0; node.isArray() && index < node.size(); index++) {
                places.add(place.appendIndex(index));
            }
        }
        return places.subList(1, places.size());
    }
}
