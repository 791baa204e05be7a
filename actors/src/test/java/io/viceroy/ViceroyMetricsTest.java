package io.viceroy;

import static io.viceroy.Expect.failure;
import static org.assertj.core.api.Assertions.assertThat;

import io.micrometer.core.instrument.MeterRegistry;
import io.micrometer.core.instrument.Timer;
import io.micrometer.core.instrument.simple.SimpleMeterRegistry;
import io.viceroy.tensor.Tensor;
import io.viceroy.wire.Access;
import io.viceroy.wire.RemoteTensor;
import io.viceroy.wire.ViceroyException.Kind;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class ViceroyMetricsTest {
    private final MeterRegistry registry = new SimpleMeterRegistry();

    @ParameterizedTest
    @ValueSource(strings = {"auto", "tcp"})
    void everyWayOfTransferringIsCountedOnce(String transport) {
        try (Viceroy owner = Viceroy.builder().listen("127.0.0.1:0").start();
                Viceroy client = Viceroy.builder().transport(transport).start();
                ViceroyMetrics ofOwner = new ViceroyMetrics(owner, "node", "owner");
                ViceroyMetrics ofClient = new ViceroyMetrics(client, "node", "client")) {
            ofOwner.bindTo(registry);
            ofClient.bindTo(registry);
            ofClient.bindTo(registry);
            Export export = owner.export(owner.allocate(100), Access.READ_WRITE);
            RemoteTensor handle = export.handle();
            Tensor local = client.allocate(100);

            client.read(handle, local);
            client.read(handle, local);
            client.readAsync(handle, local).await();
            client.write(local, handle);
            client.batch().read(handle, local).run();
            client.batch().write(local, handle).submit().await();

            assertThat(timer("read").count()).isEqualTo(3);
            assertThat(timer("read").totalTime(TimeUnit.NANOSECONDS)).isPositive();
            assertThat(timer("write").count()).isEqualTo(1);
            assertThat(timer("batch").count()).isEqualTo(2);
            assertThat(value("viceroy.bytes.read", "node", "client")).isEqualTo(400);
            assertThat(value("viceroy.channels", "node", "client")).isEqualTo(1);
            assertThat(value("viceroy.registered.bytes", "node", "owner")).isEqualTo(100);

            String used = client.explain(handle).transport();
            String[] tags = {"node", "client", "transport", used};
            assertThat(registry.get("viceroy.transport.transfers").tags(tags).timers())
                    .extracting(Timer::count)
                    .containsExactlyInAnyOrder(3L, 1L, 2L);
            assertThat(value("viceroy.transport.bytes.read", tags)).isEqualTo(400);
            assertThat(value("viceroy.transport.bytes.written", tags)).isEqualTo(200);
            assertThat(value("viceroy.transport.channels", tags)).isEqualTo(1);
            assertThat(value("viceroy.transport.channels", "node", "owner", "transport", used))
                    .isEqualTo(1);

            export.drop();
            failure(Kind.STALE_HANDLE, "", () -> client.read(handle, local));
            failure(Kind.STALE_HANDLE, "", () -> client.readAsync(handle, local).await());
            failure(
                    Kind.STALE_HANDLE,
                    "",
                    () -> client.batch().read(handle, local).run());

            assertThat(value("viceroy.transfer.failures", "node", "client", "kind", "stale_handle"))
                    .isEqualTo(3);
            assertThat(value(
                            "viceroy.transport.transfer.failures",
                            "node",
                            "client",
                            "kind",
                            "stale_handle",
                            "transport",
                            "none"))
                    .isEqualTo(3);
            assertThat(timer("read").count()).isEqualTo(3);
            assertThat(value("viceroy.exports", "node", "owner")).isZero();
        }
        assertThat(registry.getMeters()).isEmpty();
    }

    private Timer timer(String operation) {
        return registry.get("viceroy.transfers")
                .tags("node", "client", "operation", operation)
                .timer();
    }

    private double value(String name, String... tags) {
        return registry.get(name).tags(tags).meter().measure().iterator().next().getValue();
    }
}
