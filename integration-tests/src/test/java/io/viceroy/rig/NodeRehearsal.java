package io.viceroy.rig;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.viceroy.Export;
import io.viceroy.Viceroy;
import io.viceroy.cli.Main;
import io.viceroy.tensor.Tensor;
import io.viceroy.testing.GuestTests;
import io.viceroy.wire.Access;
import io.viceroy.wire.RemoteTensor;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;

/** Loads the classes that tests in a guest need, for a {@link io.viceroy.testing.ClassCache}. */
public final class NodeRehearsal {
    private static final Setup OWNER = Setup.LISTENING.and(builder -> builder.transport("tcp"));

    public static void main(String[] arguments) throws IOException {
        assertThat(GuestTests.passes(NodeRehearsal.class.getName())).isTrue();
        Viceroy owner = OWNER.start();
        owner.publish("w", owner.allocate(8));
        Path file = Files.createTempFile("viceroy-rehearsal", ".safetensors");
        file.toFile().deleteOnExit();
        Main.main(new String[] {"get", owner.address().orElseThrow(), "-o", file.toString()});
    }

    @Test
    void aTransferAndADrop() {
        try (Viceroy owner =
                        OWNER.and(builder -> builder.token("for-the-rehearsal")).start();
                Viceroy client = Viceroy.builder().token("for-the-rehearsal").start()) {
            Export export = owner.publish("w", Payload.of(1).fill(owner.allocate(4096)), Access.READ_WRITE);
            RemoteTensor handle = client.peer(owner.address().orElseThrow()).lookup("w");
            Tensor copy = client.read(handle);
            client.batch().write(copy, handle).submit().await();
            export.drop();

            Payload.of(1).assertIn(copy);
            assertThatThrownBy(() -> client.read(handle, copy)).hasMessageContaining("dropped");
            assertThat(client.stats()).containsEntry("bytes_read", 4096L);
        }
    }
}
