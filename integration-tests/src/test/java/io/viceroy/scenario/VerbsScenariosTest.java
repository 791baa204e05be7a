package io.viceroy.scenario;

import io.viceroy.rig.NodeRehearsal;
import io.viceroy.testing.SoftRoce;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

@Tag("lab")
class VerbsScenariosTest {
    @Test
    @Timeout(value = 25, unit = TimeUnit.MINUTES)
    void inSoftRoce() {
        SoftRoce.ONE_HOST.testAfter(NodeRehearsal.class, VerbsScenarioCases.class);
    }
}
