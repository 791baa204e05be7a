package io.viceroy.internal.ucx;

import io.viceroy.internal.transport.Transport;
import io.viceroy.internal.transport.contract.Endings;
import io.viceroy.internal.transport.contract.Rig;
import java.io.IOException;
import org.junit.jupiter.api.Test;

/**
 * The contract for the code that cards run, with UCX's emulation in place of a card. Over tcp that aborts an owner whose
 * dialer leaves in the middle of a transfer, so those cases run over shared memory, where a send cannot fail.
 */
@SuppressWarnings("JUnitMethodInvoked") // The same cases, on another rig.
class GetAndPutCases extends ContractCases {
    @Override
    protected Transport transport() {
        return new Emulated(Ucp.LIBRARY.load(), "tcp", "lo");
    }

    @Test
    @Override
    public void theDialersFenceLeavesItsMemoryAlone() throws IOException {
        try (Rig rig = overSharedMemory()) {
            ((Endings) () -> rig).theDialersFenceLeavesItsMemoryAlone();
        }
    }

    @Test
    @Override
    public void theDialersFenceTellsTheTruthAboutWrites() throws IOException {
        try (Rig rig = overSharedMemory()) {
            ((Endings) () -> rig).theDialersFenceTellsTheTruthAboutWrites();
        }
    }

    /** Left out, as it takes long, and only code that {@link ContractCases} covers computes addresses. */
    @Override
    public void reachesAcrossTwoAndFourGibibytes() {}

    private Rig overSharedMemory() throws IOException {
        return new Rig(new Emulated(Ucp.LIBRARY.load(), "sysv", "all"), this::environment, true);
    }
}
