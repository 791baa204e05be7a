package io.viceroy.cli;

import static java.util.concurrent.TimeUnit.MINUTES;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIOException;
import static org.assertj.core.api.Assertions.withinPercentage;

import com.fasterxml.jackson.databind.JsonNode;
import io.viceroy.Viceroy;
import io.viceroy.tensor.Device;
import io.viceroy.tensor.Tensor;
import io.viceroy.wire.Access;
import io.viceroy.wire.RemoteTensor;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class BenchTest {
    @TempDir
    private Path folder;

    @Test
    void aBenchStartsItsOwnerAndPrintsFiguresThatAgree() throws Exception {
        JsonNode result = Run.json(
                folder,
                "bench --op write --size 1MiB --pieces 1000 --depth 3 --transport tcp --warmup 0 --seconds 0.1 --json"
                        .split(" "));

        assertThat(result.get("transport").asText()).isEqualTo("tcp");
        assertThat(result.get("size_bytes").asLong()).isEqualTo(1_048_000);
        assertThat(result.get("gb_per_s").asDouble() * result.get("seconds").asDouble())
                .isCloseTo(result.get("transfers").asLong() * 1_048_000 / 1e9, withinPercentage(0.01));
        assertThat(result.get("p50_us").asDouble())
                .isPositive()
                .isLessThanOrEqualTo(result.get("p99_us").asDouble());
    }

    @Test
    void aBenchMeasuresAnOwnerWhoseBufferIsLargeEnough() throws Exception {
        try (Run owner = Run.start(folder, "bench", "--serve", "--size=4KiB", "--listen=127.0.0.1:0")) {
            String address = owner.address();

            assertThat(Run.ok(folder, "bench", address, "--op=read", "--size=8B", "--warmup=50ms", "--seconds=50ms"))
                    .contains("read of 8 B in 1 piece, depth 1", "verified");
            assertThat(Run.failure(folder, "bench", address, "--op=read", "--size=5KiB"))
                    .contains("only 4 KiB");
        }
    }

    @ParameterizedTest
    @CsvSource({"READ, 1, 1", "READ, 1, 2", "READ, 9, 2", "WRITE, 1, 1", "WRITE, 1, 2", "WRITE, 9, 1"})
    void onlyTransfersSinceTheRenewalPassVerification(Workload.Operation operation, int pieces, int depth)
            throws IOException {
        try (Viceroy owner = Viceroy.builder().listen("127.0.0.1:0").start();
                Viceroy client = Viceroy.start()) {
            Tensor buffer = owner.allocate(1000);
            RemoteTensor handle = owner.export(buffer, Access.READ_WRITE).handle();
            Workload workload =
                    new Workload(client, handle, new Workload.Plan(operation, 13, pieces, depth), Device.HOST);

            assertThat(Meter.run(workload, Duration.ZERO, Duration.ZERO).transfers())
                    .isGreaterThanOrEqualTo(depth);
            workload.renew();
            assertThatIOException().isThrownBy(workload::verify).withMessageContaining("is wrong");
        }
    }

    @Test
    void theOwnerProcessDoesNotOutliveAKilledBench() throws Exception {
        try (Run bench = Run.start(folder, "bench", "--op=read", "--size=8B", "--seconds=1m")) {
            List<ProcessHandle> children = List.of();
            while (children.isEmpty()) {
                assertThat(bench.handle().isAlive()).as(bench.errors()).isTrue();
                Thread.sleep(20);
                // Until it runs the JVM, the child is the JDK's helper, which ends with its parent anyway.
                children = bench.handle()
                        .children()
                        .filter(child -> child.info().command().orElse("").endsWith("java"))
                        .toList();
            }

            bench.handle().destroyForcibly();

            assertThat(children.getFirst().onExit()).succeedsWithin(1, MINUTES);
        }
    }
}
