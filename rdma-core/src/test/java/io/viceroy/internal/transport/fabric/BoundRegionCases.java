package io.viceroy.internal.transport.fabric;

import static org.assertj.core.api.Assertions.assertThat;

import io.viceroy.internal.transport.Direction;
import java.io.IOException;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** A mock of a provider that binds regions to endpoints. */
class BoundRegionCases extends MockContract {
    BoundRegionCases() {
        super("fabric:cxi", "cxi0");
    }

    @ParameterizedTest
    @EnumSource
    void localMemoryIsNotPinnedAnewForEachOperation(Direction direction) throws IOException {
        move(direction, 100_000, 1000);

        assertThat(Nodes.call("libfabric.so.1", "double_pinned_anew", 0)).isZero();
    }
}
