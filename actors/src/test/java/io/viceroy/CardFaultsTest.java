package io.viceroy;

import static io.viceroy.Expect.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import com.typesafe.config.ConfigFactory;
import io.viceroy.internal.node.NodeConfig;
import io.viceroy.tensor.Tensor;
import io.viceroy.wire.RemoteTensor;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.Set;
import java.util.function.BiPredicate;
import org.apache.pekko.actor.typed.ActorSystem;
import org.apache.pekko.actor.typed.javadsl.Behaviors;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

/** Nodes with several NICs, on networks that join only some of them, or only some of the time. */
class CardFaultsTest {
    private static final int STRIPED_BYTES = 9 << 20;
    private static final List<String> FOUR = List.of("nic0", "nic1", "nic2", "nic3");

    private final List<Viceroy> nodes = new ArrayList<>();
    private volatile BiPredicate<String, String> network = String::equals;
    private final MockCards cards = new MockCards(FOUR, (own, other) -> network.test(own, other));
    private Viceroy client;
    private RemoteTensor handle;
    private Tensor source;

    private Viceroy node(MockCards transport, Map<String, Object> settings) {
        ActorSystem<?> system = ActorSystem.create(Behaviors.empty(), "cards", ConfigFactory.empty());
        NodeConfig config = NodeConfig.of(NodeConfig.section(settings), null);
        nodes.add(new Control(system, true, config, List.of(transport)).awaitStart());
        return nodes.getLast();
    }

    private void start(Map<String, Object> clientsSettings) {
        Viceroy owner = node(new MockCards(FOUR, (_, _) -> true), Map.of("listen", "127.0.0.1:0"));
        source = owner.allocate(STRIPED_BYTES);
        byte[] bytes = new byte[STRIPED_BYTES];
        new Random(1).nextBytes(bytes);
        source.copyFrom(bytes);
        handle = owner.publish("t", source).handle();
        client = node(cards, clientsSettings);
    }

    /** Returns the pairs of NICs that one read has used. */
    private Set<String> read() {
        cards.requests.clear();
        try (Tensor copy = client.read(handle)) {
            assertThat(copy.segment().mismatch(source.segment())).isEqualTo(-1);
        }
        return Set.copyOf(cards.requests.keySet());
    }

    @AfterEach
    void stop() {
        nodes.reversed().forEach(Viceroy::close);
    }

    @Test
    void eachNicFindsTheOwnersThatItReaches() {
        network = (own, other) -> FOUR.indexOf(other) == (FOUR.indexOf(own) + 1) % 4;
        start(Map.of());
        assertThat(read()).containsExactlyInAnyOrder("nic0>nic1", "nic1>nic2", "nic2>nic3", "nic3>nic0");
        assertThat(client.stats()).containsEntry("fallbacks", 0L);
        eventually("the trials to end", () -> client.stats().get("channels") == 4);
    }

    @Test
    void theSettingsMayNameTheOwnersNics() {
        network = (_, _) -> true;
        start(Map.of("peer-devices", List.of("nic2")));
        assertThat(read()).containsExactlyInAnyOrder("nic0>nic2", "nic1>nic2", "nic2>nic2", "nic3>nic2");
    }

    @Test
    void aFallToTcpIsCountedAndEndsWhenTheNicsAreBack() {
        start(Map.of());
        assertThat(read()).hasSize(4);
        network = (_, _) -> false;
        assertThat(read()).isEmpty();
        assertThat(client.explain(handle).transport()).isEqualTo("tcp");
        assertThat(client.stats().get("fallbacks")).isPositive();
        network = String::equals;
        eventually("all NICs to be in use", () -> read().size() == 4);
    }

    @Test
    void oneNicThatFailsCostsOnlyItselfAndOnlyForAWhile() {
        network = (own, other) -> own.equals(other) && !own.equals("nic0");
        start(Map.of());
        assertThat(read()).containsExactlyInAnyOrder("nic1>nic1", "nic2>nic2", "nic3>nic3");
        assertThat(client.stats()).containsEntry("fallbacks", 0L);
        network = String::equals;
        eventually("all NICs to be in use", () -> read().size() == 4);
    }

    @Test
    void aTransferWaitsForOnlyTwoNicsAndTheOthersAreTriedMeanwhile() {
        network = (own, other) -> own.equals("nic3") && other.equals("nic3");
        start(Map.of());
        assertThat(client.explain(handle).reason()).contains("not nic3: it has yet to be tried");
        eventually("the last NIC to be in use", () -> read().equals(Set.of("nic3>nic3")));
    }
}
