package io.viceroy.internal.transport.fabric;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.viceroy.internal.memory.geometry.Pieces;
import io.viceroy.internal.memory.region.Region;
import io.viceroy.internal.transport.Direction;
import io.viceroy.internal.transport.Domain;
import io.viceroy.internal.transport.Outcome;
import io.viceroy.internal.transport.Responder;
import io.viceroy.internal.transport.contract.Bytes;
import io.viceroy.internal.transport.contract.Exposed;
import io.viceroy.internal.transport.contract.Link;
import io.viceroy.internal.transport.contract.Side;
import io.viceroy.testing.FailingLibrary;
import io.viceroy.wire.Access;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.io.IOException;
import org.junit.jupiter.api.Test;

/** The contract on a provider that {@code fabric_double.c} plays, and failures that only a mock can be made to have. */
abstract class MockContract extends FabricContract {
    private static final FailingLibrary LIBRARY = new FailingLibrary("libfabric.so.1");

    private final String setting;
    private final String device;

    MockContract(String setting, String device) {
        super(setting);
        this.setting = setting;
        this.device = device;
    }

    @Override
    protected boolean needsPort() {
        return false;
    }

    /** Left to the real providers, as it takes gibibytes and a mock adds nothing to it. */
    @Override
    public void reachesAcrossTwoAndFourGibibytes() {}

    /** The leak check finds descriptors and threads, and the mock counts the library's objects. */
    @Test
    void aFailureAtAnyStepIsReportedAndLeaksNothing() {
        assertThat(LIBRARY.failEachStep(this::openEverything))
                .hasSizeGreaterThan(25)
                .allMatch(message -> message.matches(".*fi_\\w+: [A-Z].*"));
    }

    private void openEverything() throws IOException {
        try (Side side = Nodes.client(setting, device)) {
            Domain domain = side.domain();
            Responder responder = domain.accept(domain.open(side.address()).info(), Access.READ);
            Region region = side.allocate(4096);
            domain.register(region);
            domain.expose(region, 0, 4096, Access.READ_WRITE).keyFor(responder);
        }
    }

    @Test
    void aFailedRegistrationSaysWhatAndWhy() throws IOException {
        Responder responder = rig().connect().responder();
        Region region = rig().owner().allocate(8192);
        LIBRARY.failAfter(0);
        assertThatThrownBy(() -> rig().owner()
                        .domain()
                        .expose(region, 16, 5000, Access.READ)
                        .keyFor(responder))
                .hasMessageContaining(
                        "5000 bytes of system memory at 0x%x: fi_mr_regattr: Cannot allocate memory",
                        region.segment().address() + 16)
                .isInstanceOfSatisfying(
                        ViceroyException.class, e -> assertThat(e.kind()).isEqualTo(Kind.OUT_OF_RESOURCES));
    }

    /** Moves some bytes in requests of a size, between new memory at both ends. */
    final void move(Direction direction, int bytes, int requestBytes) throws IOException {
        Link link = rig().connect();
        Exposed exposed = rig().expose(rig().owner().allocate(bytes), 0, bytes, Access.READ_WRITE);
        Pieces all = Bytes.run(0, bytes);
        assertThat(link.driver()
                        .run(link.driver()
                                .split(
                                        direction,
                                        rig().buffer(rig().client().allocate(bytes)),
                                        all,
                                        link.attach(exposed),
                                        all,
                                        requestBytes)))
                .containsOnly(Outcome.DONE);
    }
}
