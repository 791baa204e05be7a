package io.viceroy.shard;

import static org.assertj.core.api.Assertions.assertThat;

import io.viceroy.Viceroy;
import io.viceroy.wire.RemoteTensor;
import java.io.IOException;
import org.junit.jupiter.api.Test;

/** The proxy keeps the host's identity out of the greeting, so that the owner is like one at the far end of a tunnel. */
class OtherHostTest {
    @Test
    void thatShmDoesNotConnectIsNoFall() throws IOException {
        try (Viceroy owner = plain().listen("127.0.0.1:0")
                        .token("full")
                        .readOnlyToken("reader")
                        .start();
                OlderRelease tunnel = new OlderRelease(owner.address().orElseThrow());
                Viceroy client = plain().token("reader").start()) {
            owner.publish("w", owner.allocate(8));
            RemoteTensor handle = client.peer(tunnel.address()).lookup("w");

            client.read(handle);

            assertThat(client.explain(handle).transport()).isNotEqualTo("shm");
            assertThat(client.stats()).containsEntry("fallbacks", 0L);
        }
    }

    private static Viceroy.Builder plain() {
        return Viceroy.builder().set("encryption", "off");
    }
}
