package io.viceroy.cli;

import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import io.viceroy.Viceroy;
import io.viceroy.internal.topology.Sysfs;
import io.viceroy.internal.transport.Finding;
import io.viceroy.testing.Command;
import io.viceroy.testing.Needs;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class DoctorTest {
    @TempDir
    private Path folder;

    @Test
    void withNoRdmaItSaysWhatIsUsedAndWhyNotTheRest() throws Exception {
        Needs.linux();
        Command doctor = Command.of("env", "SYSFS_PATH=" + folder)
                .with(Command.java(Command.JVM_FLAGS, Main.class, "doctor", "--json")
                        .words());
        JsonNode report;
        try (Run run = new Run(folder, doctor.words())) {
            report = new ObjectMapper().readTree(run.finish(0));
        }

        assertThat(report.get("would_use")).map(JsonNode::asText).containsExactly("shm", "tcp");
        assertThat(report.get("limits").findValuesAsText("subject")).containsExactly("locked memory", "open files");
        JsonNode verbs = transport(report, "verbs");
        assertThat(verbs.get("usable").asBoolean()).isFalse();
        assertThat(verbs.get("reason").asText()).contains("no RDMA device", "rdma link add");
        assertThat(transport(report, "ucx").get("reason").asText()).containsAnyOf("--transport ucx", "install UCX");
        assertThat(transport(report, "tcp").get("findings").toString()).contains("127.0.0.1");
    }

    @Test
    void withAnAddressItMeasuresEachTransportAndLeavesNothingAtTheOwner() throws Exception {
        Needs.linux();
        try (Viceroy owner = Viceroy.builder().listen("127.0.0.1:0").start()) {
            JsonNode paths = new ObjectMapper()
                    .readTree(doctor(0, owner.address().orElseThrow(), "--json"))
                    .get("paths");
            assertThat(paths.findValuesAsText("transport")).containsExactly("shm", "tcp");
            assertThat(paths).allMatch(path -> path.get("gb_per_s").asDouble() > 0);
            ServiceTest.await(
                    () -> owner.stats().get("exports") == 0 && owner.stats().get("allocated_bytes") == 0);
        }
    }

    @Test
    void itFailsIfNoTransportReachesTheNode() throws Exception {
        Needs.linux();
        try (Viceroy owner =
                Viceroy.builder().listen("127.0.0.1:0").transport("shm").start()) {
            assertThat(doctor(1, owner.address().orElseThrow(), "--transport=tcp"))
                    .contains("!  tcp: the peer offers only shm");
        }
    }

    @Test
    void itStillReportsOnThisHostIfTheNodeIsGone() throws Exception {
        Needs.linux();
        String gone;
        try (Viceroy owner = Viceroy.builder().listen("127.0.0.1:0").start()) {
            gone = owner.address().orElseThrow();
        }
        JsonNode report = new ObjectMapper().readTree(doctor(1, gone, "--json"));
        assertThat(report.get("would_use")).isNotEmpty();
        assertThat(report.get("paths")).isEmpty();
    }

    private String doctor(int status, String address, String option) throws Exception {
        try (Run run = new Run(
                folder,
                Command.java(Command.JVM_FLAGS, Main.class, "doctor", address, option)
                        .words())) {
            return run.finish(status);
        }
    }

    private static JsonNode transport(JsonNode report, String name) {
        return report.get("transports")
                .valueStream()
                .filter(each -> each.get("name").asText().equals(name))
                .findFirst()
                .orElseThrow();
    }

    @Test
    void withoutNativeAccessItLeavesTcpAndNamesTheFlag() {
        Needs.linux();
        String output = Command.java(List.of("-XX:TieredStopAtLevel=1"), Main.class, "doctor")
                .run();

        assertThat(output)
                .contains("shm cannot be used: shm needs native access", "tcp would be used")
                .containsPattern("(?m)^! +native access .*--enable-native-access=ALL-UNNAMED")
                .doesNotContain("WARNING")
                .endsWith("reaches a peer: tcp\n");
    }

    @Test
    void theTopologyPairsEachAcceleratorWithItsNearestCardThatIsUp() throws IOException {
        nic("near", "0000:01:00.0/0000:03:00.0", "4: ACTIVE");
        nic("dark", "0000:01:00.0/0000:04:00.0", "1: DOWN");
        nic("far", "0000:08:00.0/0000:09:00.0", "4: ACTIVE");
        Path gpu = pciDevice("0000:01:00.0/0000:02:00.0");
        Files.writeString(gpu.resolve("class"), "0x030200");
        Files.createSymbolicLink(
                Files.createDirectories(folder.resolve("bus/pci/devices")).resolve("0000:02:00.0"), gpu);

        assertThat(HostFindings.topology(new Sysfs(folder)))
                .containsExactly(
                        Finding.problem(
                                "dark port 1",
                                "PCI 0000:04:00.0, NUMA node 1, down: check its cable, switch and subnet manager"),
                        Finding.fact("far port 1", "PCI 0000:09:00.0, NUMA node 1, active, 400 Gb/s"),
                        Finding.fact("near port 1", "PCI 0000:03:00.0, NUMA node 1, active, 400 Gb/s"),
                        Finding.fact("accelerator", "PCI 0000:02:00.0, NUMA node 1, nearest to near"));
    }

    private Path pciDevice(String path) throws IOException {
        Needs.linux();
        Path device = Files.createDirectories(folder.resolve("devices/pci0000:00/" + path));
        Files.writeString(device.resolve("numa_node"), "1");
        return device;
    }

    private void nic(String name, String pciPath, String state) throws IOException {
        Path nic = folder.resolve("class/infiniband/" + name);
        Path port = Files.createDirectories(nic.resolve("ports/1"));
        Files.createSymbolicLink(nic.resolve("device"), pciDevice(pciPath));
        Files.writeString(port.resolve("state"), state);
        Files.writeString(port.resolve("rate"), "400 Gb/sec (4X NDR)");
    }

    @Test
    void lowLimitsAreProblemsWithMends() throws IOException {
        assertThat(HostFindings.limits(folder)).isEmpty();

        assertThat(limits("65536", "1024", "0000000000000000"))
                .noneMatch(Finding::ok)
                .satisfiesExactly(
                        locked -> assertThat(locked.detail()).contains("65536", "ulimit -l"),
                        files -> assertThat(files.detail()).contains("1024", "ulimit -n"));
        assertThat(limits("65536", "1048576", "0000000000004000")).allMatch(Finding::ok);
        assertThat(limits("unlimited", "4096", "0000000000000000")).allMatch(Finding::ok);
    }

    private List<Finding> limits(String lockedBytes, String files, String capabilities) throws IOException {
        Files.writeString(folder.resolve("limits"), """
                Limit                     Soft Limit           Hard Limit           Units
                Max open files            %s                   1048576              files
                Max locked memory         %s                   unlimited            bytes
                """.formatted(files, lockedBytes));
        Files.writeString(folder.resolve("status"), "CapPrm:\tffffffffffffffff\nCapEff:\t" + capabilities + "\n");
        return HostFindings.limits(folder);
    }
}
