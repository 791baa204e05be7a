package io.viceroy.internal.transport.verbs;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.catchThrowableOfType;

import io.viceroy.internal.transport.contract.Rig;
import io.viceroy.testing.TestSettings;
import io.viceroy.wire.Access;
import io.viceroy.wire.ViceroyException;
import java.io.IOException;
import java.util.List;
import org.assertj.core.api.ThrowableAssert.ThrowingCallable;
import org.junit.jupiter.api.Test;

/** Runs as an ordinary user, under a small limit. */
class LockedMemoryCases {
    static final int LIMIT_BYTES = 2 << 20;

    @Test
    void passingTheLimitNamesItAndTheMendAndHarmsNothing() throws IOException {
        try (Rig rig = new Rig(new VerbsTransport(), TestSettings::environment, false)) {
            for (ThrowingCallable tooMuch : List.<ThrowingCallable>of(
                    () -> rig.expose(LIMIT_BYTES + 1, Access.READ), () -> rig.buffer(LIMIT_BYTES + 1))) {
                ViceroyException refusal = catchThrowableOfType(ViceroyException.class, tooMuch);
                assertThat(refusal).hasMessageContainingAll("ibv_reg_mr_iova2(", LIMIT_BYTES + " bytes", "ulimit -l");
                assertThat(refusal.kind()).isEqualTo(ViceroyException.Kind.OUT_OF_RESOURCES);
            }
            rig.assertStillWorks();
        }
    }
}
