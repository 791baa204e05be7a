package io.viceroy.internal.mesh.messaging;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.fasterxml.jackson.dataformat.cbor.databind.CBORMapper;
import com.typesafe.config.Config;
import com.typesafe.config.ConfigFactory;
import io.viceroy.internal.mesh.config.MeshConfig;
import io.viceroy.internal.mesh.controller.MeshOperations;
import io.viceroy.internal.mesh.controller.Origin;
import io.viceroy.internal.mesh.protocol.Envelope;
import io.viceroy.internal.mesh.protocol.Order;
import io.viceroy.mesh.MeshShape;
import java.io.IOException;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.UUID;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import org.apache.pekko.actor.typed.javadsl.Behaviors;
import org.apache.pekko.serialization.Serialization;
import org.apache.pekko.serialization.SerializationExtension;
import org.apache.pekko.serialization.Serializer;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;

/** What a process does about peers that lose messages, or send wrong ones. */
class MeshSystemTest {
    @AutoClose
    private static MeshSystem meshSystem;

    record Size(int width) {}

    @BeforeAll
    static void start() {
        meshSystem = MeshSystem.start(config(Map.of()), false);
    }

    @Test
    void aNameFromTheNetworkBuildsOnlyPlainData() throws IOException {
        assertThat(meshSystem.codec().unpack(named(Size.class.getName()), null)).isEqualTo(new Size(0));
        for (String name : List.of("java.util.Random", "[Ljava.util.Random;", "java.lang.Class")) {
            byte[] bytes = named(name);
            assertThatThrownBy(() -> meshSystem.codec().unpack(bytes, null)).hasMessageContaining("is not a record");
        }
        byte[] generic = named("java.util.List<java.util.Random>");
        assertThatThrownBy(() -> meshSystem.codec().unpack(generic, null)).hasMessageContaining("class path");

        var deployment = meshSystem.system().settings().config().getConfig("pekko.remote.deployment");
        assertThat(deployment.getBoolean("enable-allow-list")).isTrue();
        assertThat(deployment.getStringList("allowed-actor-classes")).isEmpty();
    }

    @Test
    void pekkoCanSendWhateverACallCan() {
        Serialization serialization = SerializationExtension.get(meshSystem.system());
        for (Object value : List.of(
                UUID.randomUUID(),
                Duration.ofSeconds(1),
                Instant.EPOCH,
                (short) 1,
                (byte) 1,
                'c',
                0.5,
                new String[] {"a"},
                new short[] {1},
                new boolean[] {true},
                new Size[] {new Size(1)},
                MeshShape.of("gpus", 2))) {
            Serializer serializer = serialization.findSerializerFor(value);
            assertThat(serializer.fromBinary(serializer.toBinary(value))).isEqualTo(value);
        }
        assertThatThrownBy(() -> serialization.serialize(new Random()).get()).hasMessageContaining("is not a record");
    }

    @Test
    void noReceptionistGossipsUnasked() {
        assertThat(meshSystem.system().printTree()).contains("cluster").doesNotContainIgnoringCase("receptionist");
    }

    @Test
    void theApplicationsPekkoPropertiesDoNotReachTheMesh() {
        String seed = "pekko.cluster.seed-nodes.0";
        System.setProperty(seed, "pekko://application@127.0.0.1:1");
        ConfigFactory.invalidateCaches();
        try {
            Config pekko = config(Map.of()).forPekko(false).withFallback(ConfigFactory.defaultReference());
            assertThat(pekko.getStringList("pekko.cluster.seed-nodes")).isEmpty();
        } finally {
            System.clearProperty(seed);
            ConfigFactory.invalidateCaches();
        }
    }

    @Test
    void routesAreSentAgainUntilTheyAreAnswered() throws InterruptedException {
        BlockingQueue<Order> unanswered = new LinkedBlockingQueue<>();
        meshSystem.open(Behaviors.receiveMessage(message -> {
            Envelope.Request request = (Envelope.Request) message;
            if (request.order() instanceof Order.Reroute) {
                unanswered.add(request.order());
            } else {
                new Arrivals()
                        .take(request)
                        .orElseThrow()
                        .succeed(meshSystem.codec().pack(new Order.Enlisted(1, "127.0.0.1:1")));
            }
            return Behaviors.same();
        }));
        MeshOperations operations = MeshOperations.start(config(Map.of("mesh.detection-time", "1s")));
        try {
            operations.startProcesses(List.of(new Origin.Attached(meshSystem.address())));

            Order first = unanswered.poll(1, TimeUnit.MINUTES);
            assertThat(unanswered.poll(1, TimeUnit.MINUTES)).isNotNull().isEqualTo(first);
        } finally {
            operations.close();
        }
    }

    private static byte[] named(String type) throws IOException {
        return new CBORMapper().writeValueAsBytes(Map.of("value", List.of(type, Map.of())));
    }

    private static MeshConfig config(Map<String, Object> settings) {
        return MeshConfig.of(settings, MeshSystemTest.class.getClassLoader());
    }
}
