package io.viceroy.endtoend;

import static java.util.concurrent.TimeUnit.MINUTES;

import io.viceroy.internal.transport.fabric.VerbsProviderCases;
import io.viceroy.internal.transport.verbs.ContractCases;
import io.viceroy.internal.transport.verbs.NamespaceCases;
import io.viceroy.internal.transport.verbs.OneHostCases;
import io.viceroy.rig.NodeRehearsal;
import io.viceroy.scenario.VerbsScenarioCases;
import io.viceroy.testing.ClassCache;
import io.viceroy.testing.GuestTests;
import io.viceroy.testing.SoftRoce;
import java.io.IOException;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Nested;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

/**
 * All that runs on Soft-RoCE: one boot of one host, and then one of two, from one class cache. As this is one class, its
 * guests never compete with each other for the processors.
 */
@Tag("lab")
class GuestsLabTest {
    @AutoClose
    @SuppressWarnings("UnusedVariable") // The guests find it by themselves, for as long as it is open.
    private static ClassCache classes;

    @BeforeAll
    static void cacheTheClasses() throws IOException {
        classes = new ClassCache(NodeRehearsal.class);
    }

    @Test
    @Timeout(value = 40, unit = MINUTES)
    void onOneHost() {
        // The provider goes last, so that the others run with no libfabric in their process.
        System.out.print(SoftRoce.ONE_HOST.run(GuestTests.command(
                ContractCases.class,
                OneHostCases.class,
                NamespaceCases.class,
                VerbsScenarioCases.class,
                VerbsProviderCases.class)));
    }

    @Nested
    class BetweenTwoHosts extends OverVerbs {}
}
