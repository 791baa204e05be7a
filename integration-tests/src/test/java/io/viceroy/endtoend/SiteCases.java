package io.viceroy.endtoend;

import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import io.viceroy.Viceroy;
import io.viceroy.cli.Main;
import io.viceroy.rig.Payload;
import io.viceroy.testing.Command;
import io.viceroy.testing.Guest;
import io.viceroy.testing.GuestTests;
import io.viceroy.wire.RemoteTensor;
import java.net.InetAddress;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.function.UnaryOperator;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.MethodOrderer;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestMethodOrder;

/** What a site's network does to nodes, on two hosts whose two rails cannot reach each other. Both run each case. */
@TestMethodOrder(MethodOrderer.MethodName.class)
class SiteCases {
    private static final String TOKEN = "for-the-site";
    private static final int PACKET_BYTES = 4096;
    private static final Payload PAYLOAD = Payload.of(2);

    /** Prints the traffic classes of the first RoCE packets that rail 1 receives, once it has said that it listens. */
    private static final String CAPTURE = """
            import socket
            wire = socket.socket(socket.AF_PACKET, socket.SOCK_DGRAM, socket.htons(0x0800))
            wire.bind(("eth1", 0x0800))
            wire.settimeout(120)
            print("listening", flush=True)
            classes = []
            while len(classes) < 8:
                packet = wire.recv(64)
                if packet[9] == socket.IPPROTO_UDP and int.from_bytes(packet[22:24], "big") == 4791:
                    classes.append(packet[1])
            print(sorted(set(classes)))
            """;

    private interface Visitor {
        void visit(String address) throws Exception;
    }

    private static Viceroy.Builder node() {
        return Viceroy.builder().token(TOKEN).timeout(Duration.ofMinutes(2)).set("silence", "3m");
    }

    /** Has the owner serve while the client visits it. */
    private static void between(UnaryOperator<Viceroy.Builder> ownersSettings, Visitor client) throws Exception {
        if (Guest.host() == TwoHosts.OWNER) {
            String listen = Guest.address(TwoHosts.OWNER, 0).getHostAddress() + ":0";
            try (Viceroy owner = ownersSettings.apply(node()).listen(listen).start()) {
                owner.publish("w", PAYLOAD.fill(owner.allocate(TwoRails.STRIPED_BYTES)));
                Guest.swap(owner.address().orElseThrow());
                Guest.meet("the end of the visit");
            }
        } else {
            try {
                client.visit(Guest.swap(""));
            } finally {
                Guest.meet("the end of the visit");
            }
        }
    }

    private static RemoteTensor aLittle(Viceroy client, String address) {
        return client.peer(address).lookup("w").bytes(0, 16 * PACKET_BYTES);
    }

    @Test
    void theOwnerSendsAReadsBytesInTheClientsTrafficClass() throws Exception {
        between(owner -> owner, address -> {
            Process capture = new ProcessBuilder("/usr/bin/python3", "-S", "-c", CAPTURE)
                    .redirectErrorStream(true)
                    .start();
            try (Viceroy client = node().set("devices", List.of("rxe1"))
                    .set("verbs.traffic-class", 104)
                    .start()) {
                assertThat(capture.inputReader().readLine()).isEqualTo("listening");
                assertThat(PAYLOAD.isIn(client.read(aLittle(client, address)))).isTrue();
                assertThat(capture.inputReader().readLine()).isEqualTo("[104]");
            } finally {
                capture.destroy();
            }
        });
    }

    @Test
    void transfersGoByTcpDuringAFlapAndReturnToVerbs() throws Exception {
        between(owner -> owner, address -> {
            try (Viceroy client = node().set("devices", List.of("rxe1")).start()) {
                RemoteTensor handle = aLittle(client, address);
                assertThat(client.explain(handle).transport()).isEqualTo("verbs");
                try (var _ = Guest.cutSecondRail()) {
                    assertThat(PAYLOAD.isIn(client.read(handle))).isTrue();
                    assertThat(client.explain(handle).transport()).isEqualTo("tcp");
                    assertThat(client.stats().get("fallbacks")).isPositive();
                }
                readUntilByVerbs(client, address, handle);
            }
        });
    }

    @Test
    void transfersTakeUpLinksThatWereDownWhenTheirNodesStarted() throws Exception {
        setSecondLink("down", "DOWN");
        boolean isOwner = Guest.host() == TwoHosts.OWNER;
        Viceroy.Builder settings = node().set("devices", List.of("rxe1"));
        String listen = Guest.address(Guest.host(), 0).getHostAddress() + ":0";
        try (Viceroy early = settings.listen(listen).start()) {
            early.publish("w", PAYLOAD.fill(early.allocate(16 * PACKET_BYTES)));
            String other = Guest.swap(early.address().orElseThrow());
            // As between hosts whose ports have no cables.
            assertThat(early.explain(aLittle(early, other)).transport()).isEqualTo("tcp");
            assertThat(early.stats().get("fallbacks")).isZero();
            Guest.meet("the return of the owner's link");

            if (isOwner) {
                setSecondLink("up", "ACTIVE");
            } else {
                assertThat(doctor("--set=devices=[rxe1]").required("transports"))
                        .filteredOn(each -> each.required("name").asText().equals("verbs"))
                        .singleElement()
                        .satisfies(verbs -> assertThat(verbs.toString()).contains("no link is up"));
            }
            Guest.meet("the start of the client");
            if (!isOwner) {
                try (Viceroy client = settings.start()) {
                    RemoteTensor handle = aLittle(client, other);
                    assertThat(PAYLOAD.isIn(client.read(handle))).isTrue();
                    assertThat(client.explain(handle).transport()).isEqualTo("tcp");
                    assertThat(client.stats().get("fallbacks")).isPositive();
                    setSecondLink("up", "ACTIVE");
                    readUntilByVerbs(client, other, handle);
                }
            }
            Guest.meet("the end of the visit");
        } finally {
            setSecondLink("up", "ACTIVE");
        }
    }

    private static void setSecondLink(String state, String portState) {
        Command.of("ip", "link", "set", "eth1", state).run();
        Command.of(
                        "sh",
                        "-c",
                        "until grep -q " + portState + " /sys/class/infiniband/rxe1/ports/1/state; do sleep 1; done")
                .run();
    }

    private static void readUntilByVerbs(Viceroy client, String address, RemoteTensor handle) throws Exception {
        long served = served(client, address);
        for (long before = -1; served != before; served = served(client, address)) {
            Thread.sleep(500);
            before = served;
            assertThat(PAYLOAD.isIn(client.read(handle))).isTrue();
        }
        assertThat(client.explain(handle).transport()).isEqualTo("verbs");
    }

    private static JsonNode doctor(String... arguments) throws Exception {
        String output = Command.java(
                        Stream.concat(Command.JVM_FLAGS.stream(), GuestTests.QUICK_START.stream())
                                .toList(),
                        Main.class,
                        "doctor",
                        "--json")
                .with(List.of(arguments))
                .run();
        return new ObjectMapper().readTree(output.substring(output.indexOf("{\"")));
    }

    /** Returns the bytes that the owner has sent by tcp. */
    private static long served(Viceroy client, String address) {
        return client.peer(address).stats().get("bytes_served");
    }

    @Test
    void theDoctorSaysWhichPairsWorkAndHowToMendTheOthers() throws Exception {
        between(owner -> owner.set("encryption", "off"), address -> {
            JsonNode paths = doctor(address, "--timeout=2m", "--set=encryption=off", "--set=tokens=[" + TOKEN + "]")
                    .required("paths");
            assertThat(paths).noneMatch(path -> path.required("problem").asBoolean());
            assertThat(paths)
                    .filteredOn(path -> path.required("ok").asBoolean())
                    .map(path -> path.required("transport").asText() + " "
                            + path.path("device").asText()
                            + path.path("peer_device").asText())
                    .containsExactly("verbs rxe0rxe0", "verbs rxe1rxe1", "tcp ");
            assertThat(paths)
                    .filteredOn(
                            path -> path.has("device") && !path.required("ok").asBoolean())
                    .hasSize(2)
                    .allSatisfy(
                            path -> assertThat(path.required("detail").asText()).contains("check th"));
        });
    }

    /** With no subnet in common, only the names tell the rails. Once those mislead too, only trying does. */
    @Test
    void routedRailsArePairedByNameOrElseByTrial() throws Exception {
        IntStream.range(0, 2).forEach(rail -> ip("addr add %s/32 dev eth%d", routed(Guest.host(), rail), rail));
        IntStream.range(0, 2).forEach(rail -> ip("route add %s dev eth%d", routed(Guest.otherHost(), rail), rail));
        try {
            int gid = gidIndexOf(routed(Guest.host(), 0));
            Visitor readsOverBothRails = address -> {
                try (Viceroy client =
                        node().transport("verbs").set("verbs.gid-index", gid).start()) {
                    long[] before = {Guest.deviceCounter(0, "rcvd_pkts"), Guest.deviceCounter(1, "rcvd_pkts")};
                    assertThat(PAYLOAD.isIn(client.read(client.peer(address).lookup("w"))))
                            .isTrue();
                    for (int rail = 0; rail < 2; rail++) {
                        assertThat(Guest.deviceCounter(rail, "rcvd_pkts") - before[rail])
                                .isGreaterThanOrEqualTo(TwoRails.STRIPED_BYTES / 2 / PACKET_BYTES);
                    }
                }
            };
            between(owner -> owner.set("verbs.gid-index", gid), readsOverBothRails);
            swapTheOwnersNames();
            try {
                between(owner -> owner.set("verbs.gid-index", gid), readsOverBothRails);
            } finally {
                swapTheOwnersNames();
            }
        } finally {
            IntStream.range(0, 2).forEach(rail -> ip("route del %s dev eth%d", routed(Guest.otherHost(), rail), rail));
            IntStream.range(0, 2).forEach(rail -> ip("addr del %s/32 dev eth%d", routed(Guest.host(), rail), rail));
        }
    }

    /** The longest common prefix would pair the wrong rails. */
    private static String routed(int host, int rail) {
        return "203.0.113." + (host + (host + rail) % 2 * 128);
    }

    private static int gidIndexOf(String address) {
        byte[] bytes = InetAddress.ofLiteral(address).getAddress();
        String end = "ffff:%02x%02x:%02x%02x".formatted(bytes[0], bytes[1], bytes[2], bytes[3]);
        String found = Command.of(
                        "sh",
                        "-c",
                        "until grep -sl " + end + " /sys/class/infiniband/rxe0/ports/1/gids/?; do sleep 1; done")
                .run();
        return Integer.parseInt(Path.of(found.strip()).getFileName().toString());
    }

    private static void swapTheOwnersNames() {
        if (Guest.host() == TwoHosts.OWNER) {
            Command.of(
                            "sh",
                            "-ec",
                            "rdma dev set rxe0 name spare; rdma dev set rxe1 name rxe0; rdma dev set spare name rxe1")
                    .run();
        }
    }

    private static void ip(String words, String address, int rail) {
        Command.of("ip")
                .with(List.of(words.formatted(address, rail).split(" ")))
                .run();
    }
}
