package io.viceroy.scenario;

import static org.assertj.core.api.Assertions.assertThat;

import io.viceroy.Viceroy;
import io.viceroy.rig.ChildJvm;
import io.viceroy.rig.NodeProcess;
import io.viceroy.rig.Setup;
import io.viceroy.testing.Needs;
import io.viceroy.wire.RemoteTensor;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** A node with a PID namespace of its own and the 64 MiB of /dev/shm that containers get. */
@Tag("lab")
class ContainerTest extends Stage {
    private static final long MORE_THAN_DEV_SHM = 128L * MIB;
    private static final List<String> CONTAINER = List.of(
            "unshare",
            "--map-root-user",
            "--pid",
            "--fork",
            "--kill-child",
            "--mount-proc",
            "sh",
            "-c",
            "mount -t tmpfs -o size=64m tmpfs /dev/shm && exec \"$@\"",
            "sh");

    private NodeProcess contained;

    ContainerTest() {
        super(Medium.SHM);
    }

    @BeforeEach
    void startTheContainer() {
        Needs.command("unshare");
        contained = closing(NodeProcess.startIn(new ChildJvm(CONTAINER, List.of()), Setup.LISTENING));
        contained.run(_ -> {
            assertThat(ProcessHandle.current().pid()).isEqualTo(1);
            assertThat(Files.getFileStore(Path.of("/dev/shm")).getTotalSpace()).isEqualTo(64L * MIB);
        });
    }

    @Test
    void bytesCrossItsBorderBothWaysByTheNextTransport() {
        Viceroy outside = node(Setup.LISTENING.and(ANY_TRANSPORT));
        RemoteTensor inner = contained.publish("w", MORE_THAN_DEV_SHM, FIRST);
        RemoteTensor outer =
                outside.export(SECOND.fill(outside.allocate(MORE_THAN_DEV_SHM))).handle();

        assertReads(outside, inner, FIRST);
        contained.run(host -> assertReads(host.node(), outer, SECOND));

        assertThat(outside.explain(inner).transport()).isNotEqualTo("shm");
        assertThat(outside.explain(inner).reason()).contains("shm");
        assertThat(outside.stats().get("fallbacks")).isPositive();
    }

    @Test
    void withinItShmMovesMoreThanDevShmHolds() {
        RemoteTensor handle = contained.publish("w", MORE_THAN_DEV_SHM, FIRST);

        contained.run(_ -> {
            try (Viceroy neighbour = Viceroy.start()) {
                assertReads(neighbour, handle, FIRST);
                assertThat(neighbour.explain(handle).transport()).isEqualTo("shm");
            }
        });
    }
}
