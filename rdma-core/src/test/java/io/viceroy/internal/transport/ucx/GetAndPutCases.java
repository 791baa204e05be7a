package io.viceroy.internal.transport.ucx;

import static org.assertj.core.api.Assertions.assertThat;

import io.viceroy.internal.memory.geometry.Pieces;
import io.viceroy.internal.memory.region.Region;
import io.viceroy.internal.transport.Direction;
import io.viceroy.internal.transport.Outcome;
import io.viceroy.internal.transport.Transport;
import io.viceroy.internal.transport.contract.Bytes;
import io.viceroy.internal.transport.contract.Endings;
import io.viceroy.internal.transport.contract.Exposed;
import io.viceroy.internal.transport.contract.Link;
import io.viceroy.internal.transport.contract.Rig;
import io.viceroy.wire.Access;
import java.io.IOException;
import org.junit.jupiter.api.Test;

/**
 * The contract for the code that NICs run, with UCX's emulation in place of a NIC. Over tcp that aborts an owner whose
 * client leaves in the middle of a transfer, so those cases run over shared memory, where a send cannot fail.
 */
@SuppressWarnings("JUnitMethodInvoked") // The same cases, on another rig.
class GetAndPutCases extends ContractCases {
    @Override
    protected Transport transport() {
        return new Emulated(Ucp.LIBRARY.load(), "tcp", "lo");
    }

    @Test
    @Override
    public void theClientsStopLeavesItsMemoryAlone() throws IOException {
        try (Rig rig = overSharedMemory()) {
            ((Endings) () -> rig).theClientsStopLeavesItsMemoryAlone();
        }
    }

    @Test
    @Override
    public void theClientsStopTellsTheTruthAboutWrites() throws IOException {
        try (Rig rig = overSharedMemory()) {
            ((Endings) () -> rig).theClientsStopTellsTheTruthAboutWrites();
        }
    }

    /** Left out, as it takes long, and only code that {@link ContractCases} covers computes addresses. */
    @Override
    public void reachesAcrossTwoAndFourGibibytes() {}

    @Test
    void aWriteIsDoneOnlyOnceItsLastByteHasBeenReadBack() throws IOException {
        TransferLog log = new TransferLog();
        try (Rig rig = new Rig(new Emulated(log, "tcp", "lo"), this::environment, true)) {
            Link link = rig.connect();
            Region remote = rig.owner().allocate(5000);
            Exposed exposed = rig.expose(remote, 0, 5000, Access.READ_WRITE);
            Pieces all = Bytes.run(0, 5000);

            assertThat(link.driver()
                            .run(link.driver()
                                    .split(
                                            Direction.WRITE,
                                            rig.buffer(rig.client().allocate(5000)),
                                            all,
                                            link.attach(exposed),
                                            all,
                                            5000)))
                    .containsOnly(Outcome.DONE);

            long address = remote.segment().address();
            assertThat(log.calls())
                    .containsExactly(
                            new TransferLog.Call("ucp_put_nbx", address, 5000),
                            new TransferLog.Call("ucp_get_nbx", address + 4999, 1));
        }
    }

    private Rig overSharedMemory() throws IOException {
        return new Rig(new Emulated(Ucp.LIBRARY.load(), "sysv", "all"), this::environment, true);
    }
}
