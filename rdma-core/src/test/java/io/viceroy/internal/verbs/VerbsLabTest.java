package io.viceroy.internal.verbs;

import io.viceroy.internal.fabric.VerbsProviderCases;
import io.viceroy.testing.CProbe;
import io.viceroy.testing.SoftRoce;
import java.nio.file.Path;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

@Tag("lab")
class VerbsLabTest {
    @Test
    void theBindingsMatchTheHeader(@TempDir Path scratch) throws Exception {
        CProbe.including("infiniband/verbs.h", "errno.h")
                .sizeOf("ibv_context", "offsetof(struct ibv_context, mutex)")
                .sizeOf("ibv_qp", "offsetof(struct ibv_qp, mutex)")
                .sizeOf("ibv_port_attr", "offsetof(struct ibv_port_attr, port_cap_flags2)")
                .check(scratch, Abi.class, Mends.class);
    }

    @Test
    void onOneHost() {
        SoftRoce.ONE_HOST.test(ContractCases.class, OneHostCases.class, VerbsProviderCases.class);
    }

    @Test
    void betweenTwoHosts() {
        SoftRoce.TWO_HOSTS.test(TwoHostCases.class);
    }
}
