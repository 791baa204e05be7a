package io.viceroy.scenario;

import io.viceroy.testing.SoftRoce;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

@Tag("lab")
class VerbsScenariosTest {
    @Test
    void inSoftRoce() {
        SoftRoce.ONE_HOST.test(VerbsScenarioCases.class);
    }
}
