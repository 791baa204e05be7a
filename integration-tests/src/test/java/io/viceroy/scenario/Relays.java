package io.viceroy.scenario;

import static io.viceroy.rig.Eventually.PATIENCE;
import static io.viceroy.rig.Eventually.eventually;
import static io.viceroy.rig.NodeProcess.await;
import static io.viceroy.scenario.Model.NAME;
import static org.assertj.core.api.Assertions.assertThat;

import io.viceroy.SetInfo;
import io.viceroy.Viceroy;
import io.viceroy.rig.NodeProcess;
import io.viceroy.rig.Setup;
import io.viceroy.shard.LocalShards;
import io.viceroy.shard.ShardedVersions;
import io.viceroy.shard.VersionSync;
import java.util.List;
import org.junit.jupiter.api.Test;

/** A reader takes a version from another reader, by the same transport as any tensor. */
abstract class Relays extends Stage {
    private static final Model MODEL = new Model(128);

    Relays(Medium medium) {
        super(medium);
    }

    @Test
    void aRelayServesAVersionWhoseTrainerIsGone() {
        Viceroy directory = node(Setup.LISTENING);
        String address = directory.address().orElseThrow();
        Viceroy child = client();
        NodeProcess relay = owner();
        try (Viceroy trainer = node(Setup.LISTENING.and(Setup.of("directory", address)))) {
            Model.commit(1, ShardedVersions.open(trainer, NAME, MODEL.sharding()));
            await(Model.sync(MODEL.relayOn(relay, address), 1));
        }
        eventually(() -> assertThat(child.peer(address).sets())
                .containsExactly(new SetInfo(NAME, List.of(1L), List.of(), List.of(relay.address()))));

        LocalShards mine = LocalShards.allocate(child, MODEL.sharding());
        assertThat(VersionSync.plan(NAME, address, mine).latest(PATIENCE)).isEqualTo(1);

        Model.assertHolds(mine, 1);
        assertThat(child.explain(relay.publish("probe", PAGE, FIRST)).transport())
                .isEqualTo(medium.transport());
        // Only tcp has the relay's threads answer for its bytes, its stamp and its fill mark.
        assertThat(relay.stats().get("bytes_served") > 0)
                .as("the relay has served")
                .isEqualTo(medium.transport().equals("tcp"));
    }
}
