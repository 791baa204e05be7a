package io.viceroy.scenario;

import io.viceroy.Viceroy;
import io.viceroy.rig.NodeProcess;
import io.viceroy.wire.RemoteTensor;
import org.junit.jupiter.api.Test;

/** For transports that leave the owner's CPU out. */
abstract class OneSided extends Stage {
    OneSided(Medium medium) {
        super(medium);
    }

    @Test
    void aFrozenOwnersTensorIsReadAndWritten() {
        NodeProcess owner = owner();
        Viceroy client = client();
        RemoteTensor handle = owner.publish("w", MIB, FIRST);
        client.explain(handle);

        owner.jvm().freeze();

        assertReads(client, handle, FIRST);
        client.write(SECOND.fill(client.allocate(MIB)), handle);
        owner.jvm().thaw();
        owner.assertHolds("w", SECOND);
    }
}
