package io.viceroy.benchmark.program;

import static java.lang.foreign.ValueLayout.JAVA_LONG;

import io.viceroy.Batch;
import io.viceroy.Viceroy;
import io.viceroy.benchmark.program.Trial.Step;
import io.viceroy.shard.RemoteRows;
import io.viceroy.tensor.Tensor;
import io.viceroy.wire.DType;
import io.viceroy.wire.RemoteTensor;
import io.viceroy.wire.Shaped;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.atomic.AtomicReference;

/** {@code Client TRANSPORT ADDRESS BYTES_MOVE}: the node whose calls are timed. It uses only the public API. */
public final class Client {
    private static final int ROWS_FOR_THREADS = 10_000;
    private static final Duration DEADLINE = Duration.ofSeconds(10);

    private final Viceroy node;
    private final String transport;
    private final String address;
    private final RemoteTensor table;
    private final RemoteTensor sink;
    private final Tensor local;
    private long notified;

    private Client(Viceroy node, String transport, String address) {
        this.node = node;
        this.transport = transport;
        this.address = address;
        table = node.peer(address).lookup(Owner.TABLE);
        sink = node.peer(address).lookup(Owner.SINK);
        local = node.allocate(table.byteSize());
        System.err.println("Connected: " + node.explain(table).reason());
    }

    public static void main(String[] arguments) throws IOException {
        boolean bytesMove = Boolean.parseBoolean(arguments[2]);
        try (Viceroy node = Viceroy.builder().transport(arguments[0]).start()) {
            Client client = new Client(node, arguments[0], arguments[1]);
            Dialogue.answer((verb, numbers) -> {
                Trial trial = client.prepare(verb, numbers);
                return bytesMove ? trial : new Trial(Step.NOTHING, trial.work(), Step.NOTHING);
            });
        }
    }

    private Trial prepare(String verb, long[] numbers) {
        return switch (verb) {
            case "read" -> read(numbers[0]);
            case "write" -> write(numbers[0]);
            case "write-read" -> writeAndRead(numbers[0]);
            case "reads" -> reads(numbers[0], numbers[1]);
            case "writes" -> writes(numbers[0], numbers[1]);
            case "gather" -> gather((int) numbers[0], numbers[1], (int) numbers[2]);
            case "mixed" -> mixedBatch((int) numbers[0], numbers[1]);
            case "threads" -> threads((int) numbers[0], numbers[1], numbers[2]);
            case "first-read" -> new FirstRead(transport, address, numbers[0]).trial();
            case "latest" -> gatherLatest((int) numbers[0]);
            case "notify" -> writeAndNotify(numbers[0]);
            case "add" -> fetchAndAdd();
            default -> throw new IllegalArgumentException("no job is called " + verb);
        };
    }

    private Trial read(long bytes) {
        RemoteTensor source = table.bytes(0, bytes);
        Tensor destination = local.bytes(0, bytes);
        return Trials.reading(destination.segment(), () -> node.read(source, destination));
    }

    private Trial write(long bytes) {
        Tensor source = local.bytes(0, bytes);
        RemoteTensor destination = sink.bytes(0, bytes);
        return writing(bytes, () -> node.write(source, destination));
    }

    private Trial writeAndRead(long bytes) {
        Tensor here = local.bytes(0, bytes);
        RemoteTensor there = sink.bytes(0, bytes);
        return writing(bytes, () -> {
            node.write(here, there);
            node.read(there, here);
        });
    }

    private Trial fetchAndAdd() {
        RemoteTensor word = sink.bytes(0, Long.BYTES);
        AtomicLong expected = new AtomicLong();
        Step add = () -> {
            if (node.fetchAndAdd(word, 1) != expected.getAndIncrement()) {
                throw new IllegalStateException("an addition was lost or repeated");
            }
        };
        return new Trial(() -> expected.set(node.fetchAndAdd(word, 0)), add, add);
    }

    private Trial writeAndNotify(long bytes) {
        Batch batch =
                node.batch().write(local.bytes(0, bytes), sink.bytes(0, bytes)).thenNotify(sink, Owner.TAG);
        Trial write = writing(bytes, () -> {
            batch.run();
            notified++;
        });
        return new Trial(write.reset(), write.work(), () -> {
            write.verify().run();
            awaitAllTaken();
        });
    }

    private void awaitAllTaken() throws InterruptedException {
        RemoteTensor taken = node.peer(address).lookup(Owner.TAKEN);
        Tensor count = local.bytes(0, Long.BYTES);
        long start = System.nanoTime();
        for (node.read(taken, count); count.segment().get(JAVA_LONG, 0) != notified; node.read(taken, count)) {
            if (System.nanoTime() - start > DEADLINE.toNanos()) {
                throw new IllegalStateException("a notification was lost or repeated");
            }
            Thread.sleep(1);
        }
    }

    /** The set is tracked only meanwhile, so that no other job pays for that. */
    private Trial gatherLatest(int count) {
        long[] rows = Trials.randomRows(count, Owner.SET_ROWS);
        Tensor destination = asRows(local, Owner.SET_ROW_BYTES).slice(0, 0, count);
        AtomicReference<RemoteRows> set = new AtomicReference<>();
        Trial gather =
                gathering(rows, Owner.SET_ROW_BYTES, () -> set.get().gather(Owner.TABLE, rows, destination, DEADLINE));
        Step reset = () -> {
            set.set(RemoteRows.of(node, Owner.SET, address));
            gather.work().run();
            gather.reset().run();
        };
        return new Trial(reset, gather.work(), () -> {
            set.get().close();
            gather.verify().run();
        });
    }

    private Trial reads(long count, long bytes) {
        Batch batch = node.batch();
        // Backwards, so that neighbours are not merged.
        for (long i = count - 1; i >= 0; i--) {
            batch.read(table.bytes(i * bytes, bytes), local.bytes(i * bytes, bytes));
        }
        return Trials.reading(local.bytes(0, count * bytes).segment(), batch::run);
    }

    private Trial writes(long count, long bytes) {
        Batch batch = node.batch();
        for (long i = count - 1; i >= 0; i--) {
            batch.write(local.bytes(i * bytes, bytes), sink.bytes(i * bytes, bytes));
        }
        return writing(count * bytes, batch::run);
    }

    /** Gathers in one or several calls, each of which checks its indexes anew. */
    private Trial gather(int count, long rowBytes, int calls) {
        long[] rows = randomRows(count, rowBytes);
        RemoteTensor source = asRows(table, rowBytes);
        int each = count / calls;
        long[][] indexes = new long[calls][];
        Tensor[] destinations = new Tensor[calls];
        for (int call = 0; call < calls; call++) {
            int from = call * each;
            indexes[call] = Arrays.copyOfRange(rows, from, from + each);
            destinations[call] = asRows(local, rowBytes).slice(0, from, from + each);
        }
        return gathering(rows, rowBytes, () -> {
            for (int call = 0; call < calls; call++) {
                node.gather(source, indexes[call], destinations[call]);
            }
        });
    }

    /** A prepared batch in which half of the pieces are one gather, and the others are separate reads. */
    private Trial mixedBatch(int count, long rowBytes) {
        long[] rows = randomRows(count, rowBytes);
        RemoteTensor source = asRows(table, rowBytes);
        Tensor destination = asRows(local, rowBytes);
        Batch batch = node.batch();
        batch.gather(source, Arrays.copyOf(rows, count / 2), destination.slice(0, 0, count / 2));
        for (int i = count / 2; i < count; i++) {
            batch.read(source.select(0, rows[i]), destination.select(0, i));
        }
        return gathering(rows, rowBytes, batch::run);
    }

    /** Shares out a number of blocking reads, each of one row. However many threads share them, they sweep the same rows. */
    private Trial threads(int threads, long reads, long rowBytes) {
        long[] rows = randomRows(ROWS_FOR_THREADS, rowBytes);
        RemoteTensor[] sources = new RemoteTensor[rows.length];
        Arrays.setAll(sources, i -> asRows(table, rowBytes).select(0, rows[i]));
        Tensor[] destinations = new Tensor[rows.length];
        Arrays.setAll(destinations, i -> asRows(local, rowBytes).select(0, i));
        long share = reads / threads;
        List<Callable<Void>> readers = new ArrayList<>();
        for (int thread = 0; thread < threads; thread++) {
            long first = thread * share;
            readers.add(() -> {
                for (long read = first; read < first + share; read++) {
                    int i = (int) (read % rows.length);
                    node.read(sources[i], destinations[i]);
                }
                return null;
            });
        }
        return gathering(rows, rowBytes, () -> {
            try (ExecutorService executor = Executors.newVirtualThreadPerTaskExecutor()) {
                for (Future<Void> reader : executor.invokeAll(readers)) {
                    reader.get();
                }
            }
        });
    }

    private Trial writing(long bytes, Step write) {
        Tensor source = local.bytes(0, bytes);
        return Trials.writing(source.segment(), write, () -> node.read(sink.bytes(0, bytes), source));
    }

    private Trial gathering(long[] rows, long rowBytes, Step gather) {
        return Trials.gathering(local.segment().asSlice(0, rows.length * rowBytes), rows, rowBytes, gather);
    }

    private long[] randomRows(int count, long rowBytes) {
        return Trials.randomRows(count, table.byteSize() / rowBytes);
    }

    private static <T> T asRows(Shaped<T> buffer, long rowBytes) {
        return buffer.reshape(DType.U8, buffer.byteSize() / rowBytes, rowBytes);
    }
}
