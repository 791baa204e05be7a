package io.viceroy.scenario;

import io.viceroy.Viceroy;
import io.viceroy.rig.Setup;
import io.viceroy.tensor.Tensor;
import io.viceroy.wire.Access;
import io.viceroy.wire.RemoteTensor;
import io.viceroy.wire.ViceroyException.Kind;
import org.junit.jupiter.api.Nested;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** The owners listen on loopback, so the host's libfabric comes down to its tcp provider. */
@Tag("lab")
class FabricScenariosTest extends Scenarios {
    FabricScenariosTest() {
        super(Medium.FABRIC);
    }

    @Nested
    class OfEnforcement extends Enforced {
        OfEnforcement() {
            super(Medium.FABRIC);
        }
    }

    @Nested
    class OfFencing extends Fencing {
        OfFencing() {
            super(Medium.FABRIC);
        }

        /** Only its writes are, as this transport is enforced. */
        @Test
        @Override
        void aReadOnlyTokenIsRefused() {
            Viceroy owner = node(Setup.LISTENING.and(builder -> builder.readOnlyToken("a reader's token")));
            Tensor tensor = FIRST.fill(owner.allocate(PAGE));
            RemoteTensor handle = owner.export(tensor, Access.READ_WRITE).handle();
            Viceroy reader = node(builder -> builder.token("a reader's token"));

            assertReads(reader, handle, FIRST);
            assertFails(Kind.REFUSED, () -> reader.write(SECOND.fill(reader.allocate(PAGE)), handle));
            FIRST.assertIn(tensor);
        }
    }
}
