package io.viceroy.endtoend;

import static io.viceroy.rig.Eventually.eventually;
import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assertions.assertDoesNotThrow;

import io.viceroy.Transfer;
import io.viceroy.Viceroy;
import io.viceroy.rig.Payload;
import io.viceroy.tensor.Tensor;
import io.viceroy.testing.Guest;
import io.viceroy.wire.RemoteTensor;
import java.time.Duration;

/** Two hosts with two cards each: a large read uses both, and goes on over the first when the second's link is cut. */
final class TwoRails {
    static final long STRIPED_BYTES = 16 << 20;

    /** So long that it is far from done when the link is cut. */
    private static final long LONG_BYTES = 128 << 20;

    private static final int MAX_ATTEMPTS = 4;
    private static final Payload PAYLOAD = Payload.of(1);

    /**
     * What the client saw.
     *
     * @param firstRailPackets received during the read with both links up
     * @param bytesBeforeCut of the long read, once the link was cut
     */
    record Findings(
            long firstRailPackets,
            long secondRailPackets,
            long bytesBeforeCut,
            long longBytes,
            long channelsBroken,
            boolean stripedIsRight,
            boolean longIsRight,
            boolean laterIsRight) {}

    private TwoRails() {}

    private static Viceroy.Builder node() {
        return Viceroy.builder()
                .transport("verbs")
                .token("for-the-two-rails")
                .timeout(Duration.ofMinutes(2))
                .set("silence", "3m");
    }

    static void serve() {
        try (Viceroy owner = node().listen(Guest.address(Guest.host(), 0).getHostAddress() + ":0")
                .start()) {
            owner.publish("w", PAYLOAD.fill(owner.allocate(LONG_BYTES)));
            Guest.swap(owner.address().orElseThrow());
            Guest.meet("the end of the reads");
        }
    }

    static Findings read() throws Exception {
        try (Viceroy client = node().start()) {
            RemoteTensor whole = client.peer(Guest.swap("")).lookup("w");
            RemoteTensor striped = whole.bytes(0, STRIPED_BYTES);
            long first = -received(0);
            long second = -received(1);
            boolean stripedIsRight = PAYLOAD.isIn(client.read(striped));
            first += received(0);
            second += received(1);

            for (int attempt = 1; ; attempt++) {
                long bytesBefore = client.stats().get("bytes_read");
                long packetsBefore = received(1);
                Tensor destination = client.allocate(LONG_BYTES);
                Transfer transfer = client.readAsync(whole, destination);
                eventually(() -> assertThat(received(1)).isGreaterThan(packetsBefore + 100));
                try (destination;
                        var _ = Guest.cutSecondRail()) {
                    long bytesBeforeCut = client.stats().get("bytes_read") - bytesBefore;
                    transfer.await();
                    // The cut takes a process of its own, which a busy host may start only after the read.
                    if (bytesBeforeCut < LONG_BYTES || attempt == MAX_ATTEMPTS) {
                        return new Findings(
                                first,
                                second,
                                bytesBeforeCut,
                                LONG_BYTES,
                                client.stats().get("channels_broken"),
                                stripedIsRight,
                                PAYLOAD.isIn(destination),
                                PAYLOAD.isIn(client.read(striped)));
                    }
                }
            }
        } finally {
            Guest.meet("the end of the reads");
        }
    }

    private static long received(int rail) {
        return assertDoesNotThrow(() -> Guest.deviceCounter(rail, "rcvd_pkts"));
    }
}
