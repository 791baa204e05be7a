package io.viceroy.internal.topology;

import static org.assertj.core.api.Assertions.assertThat;

import io.viceroy.internal.linux.Numa;
import io.viceroy.testing.Needs;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Collections;
import java.util.List;
import java.util.function.Function;
import java.util.stream.IntStream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/**
 * A sysfs tree shaped like a training host: two sockets, each with two PCI switches that hold two GPUs and two NICs,
 * and a slow NIC for management. Each GPU shares an inner switch with one NIC.
 */
class TopologyTest {
    @TempDir
    private Path root;

    private Sysfs sysfs;

    @BeforeEach
    void build() throws IOException {
        Needs.linux();
        sysfs = new Sysfs(root);
        for (int slot = 0; slot < 8; slot++) {
            int bus = 0x10 + slot / 2 * 0x30;
            int inner = bus + 3 + slot % 2 * 8;
            String way = "pci0000:%02x/0000:%02x:01.0/0000:%02x:00.0/0000:%02x:0%d.0/0000:%02x:00.0"
                    .formatted(bus, bus, bus + 1, bus + 2, slot % 2, inner);
            function("%s/0000:%02x:00.0/0000:%02x:00.0".formatted(way, inner + 1, inner + 2), "0x030200", slot / 4);
            nic(
                    "mlx5_" + slot,
                    function(
                            "%s/0000:%02x:01.0/0000:%02x:00.0".formatted(way, inner + 1, inner + 3),
                            "0x020700",
                            slot / 4),
                    "400 Gb/sec (4X NDR)");
        }
        nic("mlx5_8", function("pci0000:00/0000:00:02.0/0000:01:00.0", "0x020000", 0), "25 Gb/sec (1X EDR)");
        function("pci0000:00/0000:00:03.0", "0x030000", 0);
    }

    private Path function(String way, String kind, int numaNode) throws IOException {
        Path device = Files.createDirectories(root.resolve("devices/" + way));
        Files.writeString(device.resolve("class"), kind + "\n");
        Files.writeString(device.resolve("numa_node"), numaNode + "\n");
        Files.createSymbolicLink(
                Files.createDirectories(root.resolve("bus/pci/devices")).resolve(device.getFileName()), device);
        return device;
    }

    private void nic(String name, Path device, String rate) throws IOException {
        Path port = Files.createDirectories(root.resolve("class/infiniband/" + name + "/ports/1"));
        Files.createSymbolicLink(root.resolve("class/infiniband/" + name + "/device"), device);
        Files.writeString(port.resolve("state"), "4: ACTIVE\n");
        Files.writeString(port.resolve("rate"), rate + "\n");
    }

    /** Returns the NICs that memory at a place would use. */
    private List<String> chosenFor(Place memory) {
        List<Adapter> nics = Rails.worthStriping(sysfs.adapters(), Function.identity());
        Rails rails = new Rails(nics, 2);
        int near = rails.nearestTo(memory);
        return IntStream.range(0, rails.countOn(near))
                .mapToObj(
                        turn -> nics.get(rails.railOn(near, turn) % nics.size()).device())
                .distinct()
                .sorted()
                .toList();
    }

    @Test
    void eachGpuGetsTheNicBesideIt() {
        assertThat(sysfs.accelerators().stream().map(this::chosenFor))
                .containsExactlyElementsOf(IntStream.range(0, 8)
                        .mapToObj(slot -> List.of("mlx5_" + slot))
                        .toList());
    }

    @Test
    void hostMemoryUsesTheFastNicsOfItsSocket() {
        assertThat(chosenFor(Place.onNode(0))).containsExactly("mlx5_0", "mlx5_1", "mlx5_2", "mlx5_3");
        assertThat(chosenFor(Place.onNode(1))).containsExactly("mlx5_4", "mlx5_5", "mlx5_6", "mlx5_7");
        assertThat(chosenFor(Place.UNKNOWN)).hasSize(8).doesNotContain("mlx5_8");
    }

    @Test
    void aPortThatIsDownOrSlowGivesWayToTheNextNearest() throws IOException {
        Place gpu = sysfs.accelerators().get(4);

        Files.writeString(root.resolve("class/infiniband/mlx5_4/ports/1/state"), "1: DOWN\n");
        assertThat(chosenFor(gpu)).containsExactly("mlx5_5");
        Files.writeString(root.resolve("class/infiniband/mlx5_5/ports/1/rate"), "2.5 Gb/sec (1X SDR)\n");
        assertThat(chosenFor(gpu)).containsExactly("mlx5_6", "mlx5_7");
    }

    @Test
    void turnsComeToEachRailOnceWithAnyNumberOfNics() {
        for (int nics = 1; nics <= Rails.MAX; nics++) {
            Rails rails = new Rails(Collections.nCopies(nics, sysfs.adapters().getFirst()), 2);
            int near = rails.nearestTo(Place.UNKNOWN);
            assertThat(rails.count()).isEqualTo(nics <= 16 ? 2 * nics : nics);
            assertThat(IntStream.range(0, rails.countOn(near))
                            .map(turn -> rails.railOn(near, turn))
                            .toArray())
                    .isEqualTo(IntStream.range(0, rails.count()).toArray());
        }
    }

    @Test
    void whatSysfsLacksIsUnknown() throws IOException {
        Files.createDirectories(root.resolve("class/infiniband/rxe0/ports/1"));

        assertThat(sysfs.adapters()).contains(new Adapter("rxe0", 1, Place.UNKNOWN, false, 0));
        assertThat(new Sysfs(root.resolve("none")).adapters()).isEmpty();
    }

    @Test
    void linuxNamesANodeThatExistsOrNone() {
        try (Arena arena = Arena.ofConfined()) {
            int node = Numa.nodeOf(arena.allocate(8).address());

            assertThat(node)
                    .matches(_ -> node == -1 || Files.isDirectory(Path.of("/sys/devices/system/node/node" + node)));
        }
        assertThat(Numa.nodeOf(0)).isEqualTo(-1);
    }
}
