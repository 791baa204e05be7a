package io.viceroy.cli;

import io.viceroy.Viceroy;
import io.viceroy.internal.runtime.metrics.Counter;
import io.viceroy.internal.text.Address;
import io.viceroy.tensor.Device;
import io.viceroy.wire.Access;
import io.viceroy.wire.DType;
import io.viceroy.wire.RemoteTensor;
import io.viceroy.wire.ViceroyException;
import java.io.IOException;
import java.time.Duration;
import java.util.LinkedHashMap;
import java.util.Locale;
import java.util.Map;
import java.util.concurrent.Callable;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.ExitCode;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.ParameterException;
import picocli.CommandLine.Parameters;
import picocli.CommandLine.Spec;

@Command(
        name = "bench",
        description = "Measures the throughput and latency of transfers, and verifies their bytes.",
        footer = "%nExample: viceroy bench --op read --size 320MiB --pieces 81920")
final class BenchCommand implements Callable<Integer> {
    private static final String BUFFER = "viceroy.bench";
    private static final Size DEFAULT_BUFFER_SIZE = new Size(1L << 30);
    private static final int MAX_DEPTH = 65_536;
    private static final int MAX_PIECES = 1 << 28;

    @Parameters(
            arity = "0..1",
            paramLabel = "HOST:PORT",
            description = "The address of a running 'viceroy bench --serve' (default: start one on this host).")
    @Nullable
    Address owner;

    @Option(names = "--op", paramLabel = "read|write", description = "Whether to read from the owner or write to it.")
    Workload.@Nullable Operation operation;

    @Option(
            names = "--size",
            paramLabel = "SIZE",
            description =
                    "The size of one transfer, such as 8B or 256MiB. With --serve, the buffer's size (default: 1GiB).")
    @Nullable
    Size size;

    @Option(names = "--pieces", paramLabel = "N", description = "Scatter each transfer over N random places.")
    int pieces = 1;

    @Option(names = "--depth", paramLabel = "N", description = "Keep N transfers in flight (default: 1, blocking).")
    int depth = 1;

    @Option(
            names = "--device",
            paramLabel = "cuda:N",
            description = "Put the buffers on this GPU, also in an owner that bench starts (default: host).")
    Device device = Device.HOST;

    @Option(names = "--warmup", paramLabel = "DURATION", description = "How long to warm up (default: 2s).")
    Duration warmup = Duration.ofSeconds(2);

    @Option(names = "--seconds", paramLabel = "DURATION", description = "How long to measure (default: 3s).")
    Duration duration = Duration.ofSeconds(3);

    @Option(names = "--json", description = "Print one JSON object.")
    boolean json;

    @Option(names = "--serve", description = "Publish a buffer for another 'viceroy bench' to measure against.")
    boolean serve;

    @Mixin
    ListenOptions listening = new ListenOptions();

    @Mixin
    NodeOptions options = new NodeOptions();

    @Spec
    @SuppressWarnings("NullAway.Init") // picocli sets it.
    CommandSpec spec;

    @Override
    public Integer call() throws IOException, InterruptedException {
        if (serve) {
            require(owner == null && operation == null, "--serve takes no --op, and its address as --listen HOST:PORT");
            long bytes = (size != null ? size : DEFAULT_BUFFER_SIZE).bytes();
            return ServingProcess.run(
                    options,
                    listening,
                    new ServiceOptions(),
                    Counter.INBOUND_CHANNELS,
                    node -> node.publish(BUFFER, node.allocate(device, DType.U8, bytes), Access.READ_WRITE));
        }
        Workload.Plan plan = plan();
        try (Viceroy node = options.builder().start()) {
            if (owner != null) {
                measure(node, owner.toString(), plan);
            } else {
                // The node is closed first, so that it does not see its peer vanish.
                try (OwnerProcess child = new OwnerProcess(
                                options, "bench", "--serve", "--size=" + plan.spreadBytes(), "--device=" + device);
                        Viceroy _ = node) {
                    measure(node, child.awaitAddress(), plan);
                }
            }
        }
        return ExitCode.OK;
    }

    private Workload.Plan plan() {
        if (operation == null || size == null) {
            throw new ParameterException(spec.commandLine(), "bench needs --op and --size, or else --serve");
        }
        require(!listening.anyGiven(), "--listen and --advertise go with --serve");
        long mostPieces = Math.min(size.bytes(), MAX_PIECES);
        require(pieces >= 1 && pieces <= mostPieces, "--pieces must be within 1 and " + mostPieces);
        require(depth >= 1 && depth <= MAX_DEPTH, "--depth must be within 1 and " + MAX_DEPTH);
        return new Workload.Plan(operation, size.bytes() / pieces, pieces, depth);
    }

    private void require(boolean condition, String otherwise) {
        if (!condition) {
            throw new ParameterException(spec.commandLine(), otherwise);
        }
    }

    private void measure(Viceroy node, String address, Workload.Plan plan) throws IOException {
        RemoteTensor buffer = buffer(node, address);
        if (buffer.byteSize() < plan.bytes()) {
            throw new IOException("%s has a buffer of only %s: start it with --size %dB"
                    .formatted(address, new Size(buffer.byteSize()), plan.spreadBytes()));
        }
        Meter.Result result = Meter.run(new Workload(node, buffer, plan, device), warmup, duration);
        report(node.explain(buffer).transport(), plan, result);
    }

    private static RemoteTensor buffer(Viceroy node, String address) throws IOException {
        try {
            return node.peer(address).lookup(BUFFER);
        } catch (ViceroyException e) {
            if (e.kind() == ViceroyException.Kind.NOT_FOUND) {
                throw new IOException(address + " is not a 'viceroy bench --serve'", e);
            }
            throw e;
        }
    }

    private void report(String transport, Workload.Plan plan, Meter.Result result) throws IOException {
        String op = plan.operation().name().toLowerCase(Locale.ROOT);
        if (!json) {
            System.out.printf(
                    Locale.ROOT,
                    "%s %s of %s in %s, depth %d: %.4g GB/s, p50 %.2f us, p99 %.2f us (%s, verified)%n",
                    transport,
                    op,
                    new Size(plan.bytes()),
                    Output.count(plan.pieces(), "piece"),
                    plan.depth(),
                    result.gbPerSecond(plan.bytes()),
                    result.p50Micros(),
                    result.p99Micros(),
                    Output.count(result.transfers(), "transfer"));
            return;
        }
        Map<String, Object> fields = new LinkedHashMap<>();
        fields.put("transport", transport);
        fields.put("op", op);
        fields.put("device", device.toString());
        fields.put("size_bytes", plan.bytes());
        fields.put("pieces", plan.pieces());
        fields.put("depth", plan.depth());
        fields.put("transfers", result.transfers());
        fields.put("seconds", result.elapsedNanos() / 1e9);
        fields.put("gb_per_s", result.gbPerSecond(plan.bytes()));
        fields.put("p50_us", result.p50Micros());
        fields.put("p99_us", result.p99Micros());
        fields.put("us_per_transfer", result.nanosPerTransfer() / 1e3);
        Output.json(fields);
    }
}
