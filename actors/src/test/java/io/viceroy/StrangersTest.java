package io.viceroy;

import static io.viceroy.Expect.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.node.ObjectNode;
import com.fasterxml.jackson.dataformat.cbor.databind.CBORMapper;
import io.viceroy.internal.protocol.Codec;
import io.viceroy.internal.protocol.ConnectionInfo;
import io.viceroy.internal.protocol.Grant;
import io.viceroy.internal.protocol.Message;
import io.viceroy.internal.protocol.RemoteKey;
import io.viceroy.tensor.Tensor;
import io.viceroy.wire.Access;
import io.viceroy.wire.RemoteTensor;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.UUID;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** What a node does with connections that are not from a Viceroy of its own release with the right token. */
class StrangersTest {
    private static final String TOKEN = "the full token";
    private static final String READER = "the reader's token";
    private static final String CONTROL = "VICEROYc";

    @AutoClose
    private final Viceroy owner = Viceroy.builder()
            .listen("127.0.0.1:0")
            .token(TOKEN)
            .readOnlyToken(READER)
            .timeout(Duration.ofSeconds(5))
            .start();

    private Tensor tensor;
    private RemoteTensor handle;

    @BeforeEach
    void publish() {
        tensor = owner.allocate(1);
        tensor.setLong(42, 0);
        handle = owner.publish("t", tensor, Access.READ_WRITE).handle();
    }

    private RawPeer admitted(String token) throws Exception {
        RawPeer peer = new RawPeer(owner).text(CONTROL);
        var challenge = (Message.Challenge) peer.ask(RawPeer.hello(1, 1));
        assertThat(peer.ask(peer.proof(token, challenge))).isInstanceOf(Message.Welcome.class);
        return peer;
    }

    private static void assertTurnedAway(RawPeer peer, Message answer, String words) throws IOException {
        assertThat(((Message.Goodbye) answer).problem().reason()).contains(words);
        assertThat(peer.isEnded()).isTrue();
    }

    @Test
    void rubbishEndsItsOwnConnectionAlone() throws Exception {
        byte[] noise = new byte[512];
        new Random(1).nextBytes(noise);
        List<String> rubbish = List.of(
                new String(noise, StandardCharsets.ISO_8859_1),
                "GET / HTTP/1.1\r\nHost: x\r\n\r\n",
                CONTROL + "\177\377\377\377",
                CONTROL + "\0\0\0\4\377\377\377\377",
                CONTROL + "\0\0\1\0half",
                "");
        try (RawPeer good = admitted(TOKEN)) {
            List<RawPeer> strangers = new ArrayList<>();
            for (String bytes : rubbish) {
                strangers.add(new RawPeer(owner).text(bytes));
            }
            assertThat(good.ask(new Message.Lookup(1, "t"))).isEqualTo(new Message.Found(1, handle));
            for (RawPeer stranger : strangers) {
                try (stranger) {
                    assertThat(stranger.isEnded()).isTrue();
                }
            }
            assertThat(good.ask(new Message.Lookup(2, "t"))).isEqualTo(new Message.Found(2, handle));
        }
        eventually("the count", () -> owner.stats().get("connections_refused") == rubbish.size());
    }

    @Test
    void anAdmittedPeerThatSendsRubbishIsFreed() throws Exception {
        for (byte[] body : List.of(new byte[] {-1}, Codec.encode(new Message.Retired(1)))) {
            try (RawPeer peer = admitted(TOKEN)) {
                peer.ask(new Message.Connect(
                        1, UUID.randomUUID(), new ConnectionInfo.Tcp(UUID.randomUUID()), List.of()));
                assertThat(owner.stats()).containsEntry("channels", 1L);
                assertThat(peer.frame(body).isEnded()).isTrue();
            }
            eventually(
                    "the freeing",
                    () -> owner.stats().get("channels") + owner.stats().get("peers") == 0);
        }
    }

    @Test
    void aRequestBeforeTheProofGetsNothing() throws Exception {
        try (RawPeer peer = new RawPeer(owner).text(CONTROL)) {
            assertTurnedAway(peer, peer.ask(new Message.ListNames(1, "")), "needs a Hello");
        }
        try (RawPeer peer = new RawPeer(owner).text(CONTROL)) {
            peer.ask(RawPeer.hello(1, 1));
            assertTurnedAway(peer, peer.ask(new Message.ListNames(1, "")), "needs a Proof");
        }
    }

    @Test
    void aReplayedGreetingIsRefused() throws Exception {
        // With encryption off a proof is bound to no connection, so the nonces alone must stop it.
        try (Viceroy plain = Viceroy.builder()
                .listen("127.0.0.1:0")
                .token(TOKEN)
                .set("encryption", "off")
                .start()) {
            Message.Proof recorded;
            try (RawPeer peer = new RawPeer(plain).text(CONTROL)) {
                recorded = RawPeer.proof(TOKEN, (Message.Challenge) peer.ask(RawPeer.hello(1, 1)), "");
                assertThat(peer.ask(recorded)).isInstanceOf(Message.Welcome.class);
            }
            try (RawPeer peer = new RawPeer(plain).text(CONTROL)) {
                peer.ask(RawPeer.hello(1, 1));
                assertTurnedAway(peer, peer.ask(recorded), "does not accept the token");
            }
        }
    }

    @Test
    void aProofThatCouldHaveBeenPassedOnIsRefused() throws Exception {
        try (RawPeer peer = new RawPeer(owner).text(CONTROL)) {
            Message unbound = RawPeer.proof(TOKEN, (Message.Challenge) peer.ask(RawPeer.hello(1, 1)), "");
            assertTurnedAway(peer, peer.ask(unbound), "viceroy.encryption=off");
        }
    }

    @Test
    void aDataConnectionNeedsATicketThatWorksOnceAndCarriesItsTokensRights() throws Exception {
        try (RawPeer peer = new RawPeer(owner).text("VICEROYd").bytes(bytes(UUID.randomUUID()))) {
            assertThat(peer.read(16)).containsOnly(0);
            assertThat(peer.isEnded()).isTrue();
        }
        UUID channel = UUID.randomUUID();
        UUID own = UUID.randomUUID();
        try (RawPeer control = admitted(READER);
                RawPeer data = new RawPeer(owner);
                RawPeer second = new RawPeer(owner)) {
            var connected = (Message.Connected)
                    control.ask(new Message.Connect(1, channel, new ConnectionInfo.Tcp(own), List.of()));
            byte[] ticket = bytes(((ConnectionInfo.Tcp) connected.info()).ticket());
            var attached = (Message.Attached) control.ask(new Message.Attach(2, channel, List.of(handle.id())));
            var key = (RemoteKey.Tcp) ((Grant.Granted) attached.grants().getFirst()).key();
            assertThat(data.text("VICEROYd").bytes(ticket).read(16)).isEqualTo(bytes(own));
            assertThat(second.text("VICEROYd").bytes(ticket).isEnded()).isTrue();

            assertThat(data.bytes(oneByte(2, key)).text("x").read(1))
                    .as("a refused write")
                    .containsExactly(2);
            assertThat(data.bytes(oneByte(1, key)).read(3)).as("a read").containsExactly(1, 42, 1);
        }
        assertThat(tensor.getLong(0)).isEqualTo(42);
    }

    private static byte[] bytes(UUID ticket) {
        return ByteBuffer.allocate(16)
                .putLong(ticket.getMostSignificantBits())
                .putLong(ticket.getLeastSignificantBits())
                .array();
    }

    private static byte[] oneByte(int operation, RemoteKey.Tcp key) {
        return ByteBuffer.allocate(64)
                .order(ByteOrder.LITTLE_ENDIAN)
                .putInt(operation)
                .putInt(key.index())
                .putLong(key.secret())
                .putLong(0)
                .putLong(1)
                .putLong(0)
                .putLong(1)
                .array();
    }

    @Test
    void aNewerPeerIsServedInTheCommonVersion() throws Exception {
        CBORMapper cbor = new CBORMapper();
        ObjectNode hello = ((ObjectNode) cbor.readTree(Codec.encode(RawPeer.hello(1, 9)))).put("colour", "blue");
        try (Viceroy open = Viceroy.builder().listen("127.0.0.1:0").insecure().start();
                RawPeer peer = new RawPeer(open).text(CONTROL)) {
            var challenge = (Message.Challenge)
                    peer.frame(cbor.writeValueAsBytes(hello)).hear();
            assertThat(challenge.version()).isEqualTo(1);
            assertThat(challenge.capabilities()).isEmpty();
            assertThat(peer.ask(new Message.Proof(List.of()))).isInstanceOf(Message.Welcome.class);
            peer.frame(cbor.writeValueAsBytes(Map.of("type", "teleport", "to", List.of(1, 2))));
            assertThat(peer.ask(new Message.ListNames(7, ""))).isEqualTo(new Message.Listing(7, List.of(), false));
        }
    }

    @Test
    void aPeerWithNoVersionInCommonIsToldBothRanges() throws Exception {
        try (RawPeer peer = new RawPeer(owner).text(CONTROL)) {
            assertTurnedAway(peer, peer.ask(RawPeer.hello(7, 9)), "the client speaks 7 to 9, and the owner 1 to 1");
        }
    }
}
