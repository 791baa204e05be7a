package io.viceroy.internal.transport.fabric;

import static java.lang.foreign.ValueLayout.ADDRESS;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.viceroy.internal.linux.NativeException;
import io.viceroy.internal.linux.NativeFunction;
import io.viceroy.internal.runtime.Settings;
import io.viceroy.internal.transport.Channel;
import io.viceroy.internal.transport.Direction;
import io.viceroy.internal.transport.Finding;
import io.viceroy.internal.transport.contract.Rig;
import io.viceroy.internal.transport.contract.Side;
import io.viceroy.internal.transport.efa.EfaDevice;
import io.viceroy.testing.FailingLibrary;
import io.viceroy.wire.Access;
import java.io.IOException;
import java.lang.foreign.FunctionDescriptor;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Mocks of libefa and of libfabric's efa provider, on a node that names no transport. */
class EfaCases extends MockContract {
    EfaCases() {
        super(Settings.AUTO, "rdmap0");
    }

    @Test
    void asksEachDeviceOnceInAProcess() {
        assertThat(EfaDevice.all())
                .containsExactly(
                        new EfaDevice("rdmap0", true, true, 100_000), new EfaDevice("rdmap1", true, false, 1L << 31));
        assertThat(Nodes.call("libefa.so.1", "double_queries", 0)).isEqualTo(3);
        assertThat(Nodes.call("libefa.so.1", "double_open_contexts", 0)).isZero();
    }

    @Test
    void goesToTheEfaProviderUnasked() {
        assertThat(new FabricTransport().isAutomatic()).isTrue();
        assertThat(new FabricTransport().examine())
                .contains(Finding.fact("rdmap0", "EFA, with its own reads and writes of up to 100000 bytes"));
        assertThat(Nodes.describe(Settings.AUTO))
                .containsExactly(
                        "fabric with libfabric 2.6's efa, on rdmap0",
                        "fabric with libfabric 2.6's efa, on rdmap1, with writes in software");
        assertThat(Nodes.describe("fabric")).hasSize(3).last().asString().contains("cxi");
        assertThatThrownBy(() -> Nodes.describe(Settings.AUTO, "mlx5_0")).hasMessageContaining("are [rdmap0, rdmap1]");
    }

    @Test
    void tellsLibfabricToUseTheDevicesAndNotSharedMemory() throws NativeException {
        NativeFunction getenv =
                NativeFunction.libc("getenv", NativeFunction.Failure.NEVER, FunctionDescriptor.of(ADDRESS, ADDRESS));
        assertThat(NativeFunction.text(getenv.call("FI_EFA_USE_DEVICE_RDMA"))).isEqualTo("1");
        assertThat(NativeFunction.text(getenv.call("FI_EFA_ENABLE_SHM_TRANSFER")))
                .isEqualTo("0");
    }

    @Test
    void anErrorOfNoOperationBreaksItsChannelAndNothingElse() throws IOException {
        Channel channel = rig().connect().driver().channel();
        Nodes.call("libfabric.so.1", "double_stray_error", 0);
        assertThatThrownBy(() -> channel.poll((_, _) -> {}))
                .isInstanceOf(IOException.class)
                .hasMessage("efa reports: No buffer space available (its own code 4107)");
        rig().assertStillWorks();
    }

    @Test
    void aLibfabricThatLetsAnyKeyWriteServesNoReadOnlyToken() throws IOException {
        assertThat(rig().isEnforced()).isTrue();
        long version = Nodes.call("libfabric.so.1", "double_claim_version", 2 << 16 | 4);
        try (Rig old = new Rig(transport(), this::environment, false)) {
            assertThat(old.isEnforced()).isFalse();
            assertThatThrownBy(() -> old.connect(Access.READ)).hasMessageContaining("install 2.5 or later");
            old.assertStillWorks();
        } finally {
            Nodes.call("libfabric.so.1", "double_claim_version", version);
        }
    }

    @Test
    void aLoopbackNodeLeavesTheDevicesAlone() {
        assertThatThrownBy(() -> new Side(transport(), environment(), true)).hasMessageContaining("on loopback alone");
    }

    @ParameterizedTest
    @ValueSource(ints = {1000, 300_000})
    void aWriteIsPlacedWhenItIsDone(int requestBytes) throws IOException {
        move(Direction.WRITE, 600_000, requestBytes);

        assertThat(Nodes.call("libfabric.so.1", "double_unplaced_writes", 0)).isZero();
    }

    @ParameterizedTest
    @CsvSource({"1, No route to host", "2, no answer within 5 s"})
    void anOwnerOutOfReachIsGivenUpWithTheCauseAndTheFix(long network, String cause) {
        Nodes.call("libfabric.so.1", "double_set_network", network);
        try {
            assertThatThrownBy(() -> rig().connect()).hasMessageContainingAll(cause, "security group");
        } finally {
            Nodes.call("libfabric.so.1", "double_set_network", 0);
        }
    }

    @Test
    void anEndpointThatCannotStartNamesTheLimit() {
        FailingLibrary library = new FailingLibrary("libfabric.so.1");

        assertThat(library.failEachStep(() -> {
                    try (Side side = Nodes.client(Settings.AUTO, "rdmap0")) {
                        side.domain().open(side.address());
                    }
                }))
                .anyMatch(message -> message.contains("fi_control") && message.contains("256 queue pairs"));
    }

    @ParameterizedTest
    @CsvSource({"rdmap1, READ_WRITE, true", "rdmap1, READ, false", "rdmap0, READ_WRITE, false"})
    void onlyWritesInSoftwareAreUrgent(String name, Access access, boolean urgent) {
        assertThat(EfaDevice.named(name).orElseThrow().needsSoftwareFor(access)).isEqualTo(urgent);
    }

    @Test
    void writesInSoftwareAreServed() throws IOException {
        try (Rig software = new Rig(transport(), () -> Nodes.environment(Settings.AUTO, "rdmap1"), false)) {
            software.assertStillWorks();
        }
    }

    @Test
    void theDoctorIsToldWhatIsMissingAndTheFix() {
        assertThat(new FabricTransport().examine())
                .contains(Finding.fact("efa provider", "reaches host and accelerator memory"))
                .anySatisfy(finding ->
                        assertThat(finding.detail()).startsWith("2 of the host's 3 devices can be used: load"))
                .anySatisfy(finding ->
                        assertThat(finding.detail()).containsPattern("libcudart.so.*(LD_LIBRARY_PATH|FI_HMEM)"));
    }
}
