package io.viceroy;

import static java.nio.file.StandardOpenOption.DELETE_ON_CLOSE;
import static java.nio.file.StandardOpenOption.READ;
import static java.nio.file.StandardOpenOption.WRITE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assertions.assertThrows;

import io.viceroy.tensor.Tensor;
import io.viceroy.testing.Command;
import io.viceroy.testing.Needs;
import io.viceroy.testing.Tensors;
import io.viceroy.wire.Access;
import io.viceroy.wire.DType;
import io.viceroy.wire.RemoteTensor;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.time.Duration;
import java.util.List;
import java.util.Random;
import java.util.function.Consumer;
import java.util.function.Function;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.function.Executable;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** A mapped file that is cut short, or an arena that is closed too early, fails transfers and never ends a process. */
class VanishingMemoryTest {
    /** Native libraries copy short messages in other ways than long ones. */
    private static final List<Integer> SIZES = List.of(64, 300_000);

    @Test
    void onTheAutomaticTransports() throws IOException {
        Needs.linux();
        Trial.main(new String[] {"auto"});
    }

    @ParameterizedTest
    @ValueSource(ints = {512, 1 << 20})
    @SuppressWarnings("MustBeClosedChecker") // It is closed too early on purpose.
    void anArenaThatClosesUnderTcpCostsOnlyItsOwnExport(int runBytes) {
        Viceroy.Builder builder = Viceroy.builder().transport("tcp").set("release-grace", "1m");
        try (Viceroy client = builder.start();
                Viceroy owner = builder.listen("127.0.0.1:0").start()) {
            long rows = (2L << 20) / runBytes;
            Tensor local = client.allocate(DType.U8, rows, runBytes);
            for (int round = 0; round < 20; round++) {
                Arena arena = Arena.ofShared();
                RemoteTensor half = owner.export(
                                owner.wrap(arena.allocate(4 << 20), DType.U8, rows, 2L * runBytes), Access.READ_WRITE)
                        .handle()
                        .slice(1, 0, runBytes);
                client.read(half, local);
                Batch batch = client.batch();
                for (int part = 0; part < 10_000; part++) {
                    batch = round % 2 == 0 ? batch.read(half, local) : batch.write(local, half);
                }
                Transfer endless = batch.submit();

                Expect.eventually("a moment between system calls", () -> closes(arena));

                Expect.failure(Kind.STALE_HANDLE, "", endless::await);
            }
            assertThat(client.stats()).containsEntry("channels_broken", 0L);
        }
    }

    private static boolean closes(Arena arena) {
        try {
            arena.close();
            return true;
        } catch (IllegalStateException inUse) {
            return false;
        }
    }

    @Tag("lab")
    @ParameterizedTest
    @CsvSource({"fabric:tcp,", "fabric:tcp,libfabric-2.6", "ucx,", "ucx,ucx-1.22"})
    void onNativeLibraries(String transport, String newerLibrary) {
        String libraries = newerLibrary == null
                ? ""
                : Needs.condaPackage(newerLibrary).resolve("lib").toString();
        Command.of("env", "LD_LIBRARY_PATH=" + libraries)
                .with(Command.java(Command.JVM_FLAGS, Trial.class, transport).words())
                .run();
    }

    /** A file's mapping, in an arena of its own. */
    private static final class Mapped implements AutoCloseable {
        @SuppressWarnings("MustBeClosedChecker") // Closed with this, or too early on purpose.
        final Arena arena = Arena.ofShared();

        final FileChannel file;
        final MemorySegment segment;

        Mapped(int bytes) throws IOException {
            file = FileChannel.open(Files.createTempFile("viceroy", ".bin"), READ, WRITE, DELETE_ON_CLOSE);
            segment = file.map(FileChannel.MapMode.READ_WRITE, 0, bytes, arena);
        }

        @Override
        public void close() throws IOException {
            if (arena.scope().isAlive()) {
                arena.close();
            }
            file.close();
        }
    }

    record Trial(Viceroy owner, Viceroy client, int bytes) {
        public static void main(String[] arguments) throws IOException {
            Viceroy.Builder builder = Viceroy.builder().transport(arguments[0]).timeout(Duration.ofSeconds(20));
            try (Viceroy client = builder.start();
                    Viceroy owner = builder.listen("127.0.0.1:0").start()) {
                for (int bytes : SIZES) {
                    Trial trial = new Trial(owner, client, bytes);
                    trial.cutShortAtTheOwner(trial::readBeforeASoundOne);
                    trial.cutShortAtTheOwner(handle -> client.write(trial.random(), handle));
                    trial.cutShortHere(client::wrap);
                    trial.cutShortHere(segment -> client.wrapPointer(segment.address(), DType.U8, bytes));
                    trial.arenaClosed();
                    trial.assertWorks(trial.export(owner.allocate(bytes)));
                }
                if (arguments[0].startsWith("fabric")) {
                    new Trial(owner, client, 64).onlyFilesFallBack();
                }
            }
        }

        private void onlyFilesFallBack() {
            assertThat(client.explain(export(owner.allocate(bytes))).transport())
                    .isEqualTo("fabric");
            RemoteTensor array = export(owner.wrap(MemorySegment.ofArray(new byte[bytes])));
            Expect.failure(Kind.REFUSED, "only mapped files over tcp", () -> client.read(array));
            try (Viceroy other =
                    Viceroy.builder().transport("tcp").listen("127.0.0.1:0").start()) {
                RemoteTensor others =
                        other.export(other.allocate(bytes), Access.READ).handle();
                Expect.failure(Kind.REFUSED, "name the same one", () -> client.read(others));
                Expect.failure(Kind.REFUSED, "name the same one", () -> other.read(array));
            }
        }

        private void cutShortAtTheOwner(Consumer<RemoteTensor> transfer) throws IOException {
            try (Mapped mapped = new Mapped(bytes)) {
                RemoteTensor handle = export(owner.wrap(mapped.segment));
                assertWorks(handle);
                assertThat(client.explain(handle).transport()).isNotEqualTo("fabric");
                mapped.file.truncate(0);
                assertFails(() -> transfer.accept(handle));
            }
        }

        /** An answer that is never sent must not be replaced by the next. */
        private void readBeforeASoundOne(RemoteTensor handle) {
            RemoteTensor sound = export(owner.wrap(Arena.ofAuto().allocate(bytes)));
            assertWorks(sound);
            Transfer first = client.readAsync(handle, random());
            Transfer _ = client.readAsync(sound, random());
            first.await();
        }

        private void cutShortHere(Function<MemorySegment, Tensor> wrap) throws IOException {
            RemoteTensor handle = export(owner.allocate(bytes));
            try (Mapped mapped = new Mapped(bytes);
                    Tensor local = wrap.apply(mapped.segment)) {
                client.read(handle, local);
                mapped.file.truncate(0);
                assertFails(() -> client.read(handle, local));
                assertFails(() -> client.write(local, handle));
                Expect.failure(Kind.MISUSE, "cut short", () -> local.getLong(0));
                Expect.failure(Kind.MISUSE, "cut short", () -> local.copyFrom(new byte[bytes]));
                Expect.failure(Kind.MISUSE, "cut short", () -> random().copyFrom(local));
            }
        }

        @SuppressWarnings("MustBeClosedChecker") // It is closed too early on purpose.
        private void arenaClosed() {
            Arena arena = Arena.ofShared();
            RemoteTensor handle = export(owner.wrap(arena.allocate(bytes)));
            RemoteTensor other = export(owner.allocate(bytes));
            Tensor local = client.wrap(arena.allocate(bytes));
            assertWorks(handle);
            Transfer underWay = client.readAsync(other, local);

            arena.close();

            Expect.failure(Kind.STALE_HANDLE, "dropped", () -> client.write(random(), handle));
            Expect.failure(Kind.CLOSED, "closed", () -> client.read(other, local));
            try {
                underWay.await();
            } catch (ViceroyException e) {
                assertThat(e.kind()).isEqualTo(Kind.CLOSED);
            }
        }

        private void assertWorks(RemoteTensor handle) {
            Tensor sent = random();
            client.write(sent, handle);
            assertThat(Tensors.bytesOf(client.read(handle))).isEqualTo(Tensors.bytesOf(sent));
        }

        private static void assertFails(Executable transfer) {
            ViceroyException failure = assertThrows(ViceroyException.class, transfer);
            assertThat(failure.kind()).as(failure.getMessage()).isNotEqualTo(Kind.TIMEOUT);
        }

        private RemoteTensor export(Tensor tensor) {
            return owner.export(tensor, Access.READ_WRITE).handle();
        }

        private Tensor random() {
            byte[] content = new byte[bytes];
            new Random(bytes).nextBytes(content);
            Tensor tensor = client.allocate(bytes);
            tensor.copyFrom(content);
            return tensor;
        }
    }
}
