package io.viceroy.internal.memory;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.sun.management.OperatingSystemMXBean;
import io.viceroy.internal.memory.allocator.Headroom;
import io.viceroy.internal.memory.region.Region;
import io.viceroy.internal.runtime.Environment;
import io.viceroy.internal.runtime.Settings;
import io.viceroy.internal.runtime.metrics.Counter;
import io.viceroy.testing.TestSettings;
import io.viceroy.wire.DType;
import io.viceroy.wire.Layout;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.management.ManagementFactory;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.Semaphore;
import org.assertj.core.api.ThrowableAssert.ThrowingCallable;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

class MemoryTest {
    private static final Layout EIGHT_BYTES = Layout.of(DType.U8, 8);

    private final Environment environment = TestSettings.environment();
    private final Memory memory = new Memory(environment);

    @AfterEach
    void close() {
        memory.close();
        environment.close();
    }

    @Test
    void countsWhatItAllocatesAndNotWhatItWraps() {
        Region region = memory.allocate(1000);
        memory.wrap(MemorySegment.ofArray(new byte[8]), EIGHT_BYTES);
        assertThat(allocatedBytes(environment)).isEqualTo(1000);
        memory.close(region);
        memory.close(region);
        assertThat(allocatedBytes(environment)).isZero();
    }

    @Test
    void closingTheNodeEndsEveryTensorAndAdmitsNoMore() {
        MemorySegment view = memory.allocate(EIGHT_BYTES).segment();
        memory.close();
        assertThatIllegalStateException().isThrownBy(() -> view.get(JAVA_BYTE, 0));
        assertFails(Kind.CLOSED, "the node is closed", () -> memory.allocate(8));
        assertThat(allocatedBytes(environment)).isZero();
    }

    /** Only the check is tried with a size that Linux would grant: if it failed, the machine would pay. */
    @Test
    void refusesMoreThanTheMachineHas() {
        var system = ManagementFactory.getPlatformMXBean(OperatingSystemMXBean.class);
        long bytes = system.getTotalMemorySize() + system.getTotalSwapSpaceSize() + 1;
        assertFails(Kind.OUT_OF_RESOURCES, "memory left", () -> new Headroom(environment.counters()).check(bytes));
        assertFails(Kind.OUT_OF_RESOURCES, "memory left", () -> memory.allocate(1L << 60));
        assertThat(allocatedBytes(environment)).isZero();
    }

    @Test
    void wrapsOnlyWhatOtherThreadsCanUse() {
        try (Arena confined = Arena.ofConfined()) {
            assertFails(Kind.MISUSE, "Arena.ofShared()", () -> memory.wrap(confined.allocate(8), EIGHT_BYTES));
        }
        MemorySegment segment;
        Region region;
        try (Arena shared = Arena.ofShared()) {
            segment = shared.allocate(8);
            region = memory.wrap(segment, EIGHT_BYTES).region();
            assertFails(Kind.MISUSE, "the segment has 7", () -> memory.wrap(segment.asSlice(1), EIGHT_BYTES));
        }
        assertThat(region.tryRetain()).isFalse();
        assertFails(Kind.MISUSE, "arena is closed", () -> memory.wrap(segment, EIGHT_BYTES));
    }

    @Test
    void aCloseAsksUsersToEndAndWaitsForThem() throws Exception {
        Semaphore asked = new Semaphore(0);
        Region region = memory.allocate(8);
        memory.onClosingInUse(_ -> asked.release());
        Region.Holder holder = holder(asked::release);
        region.hold(holder);
        try (ExecutorService thread = Executors.newSingleThreadExecutor()) {
            Future<?> closing = thread.submit(() -> memory.close(region));
            asked.acquire(2);
            assertThat(allocatedBytes(environment)).isEqualTo(8);
            region.release(holder);
            closing.get();
        }
        assertThat(allocatedBytes(environment)).isZero();
    }

    @Test
    void aLateHolderIsNamedAndKeepsTheMemoryUntilItLetsGo() {
        Duration instant = Duration.ofMillis(1);
        Settings hasty = new Settings(
                Settings.AUTO,
                List.of(),
                List.of(),
                instant,
                instant,
                instant,
                instant,
                1,
                0,
                Settings.Verbs.PLAIN,
                TestSettings.DEFAULT.limits());
        try (Environment impatient = new Environment(hasty, Runnable::run);
                Memory its = new Memory(impatient)) {
            Region region = its.allocate(8);
            Region.Holder holder = holder(() -> {});
            region.hold(holder);
            assertFails(Kind.TIMEOUT, "a frozen peer", () -> its.close(region));
            assertThat(allocatedBytes(impatient)).isEqualTo(8);
            region.release(holder);
            assertThat(allocatedBytes(impatient)).isZero();
        }
    }

    private static Region.Holder holder(Runnable onLetGo) {
        return new Region.Holder() {
            @Override
            public void letGo() {
                onLetGo.run();
            }

            @Override
            public String obstacle() {
                return "a frozen peer";
            }
        };
    }

    private static long allocatedBytes(Environment environment) {
        return environment.counters().get(Counter.ALLOCATED_BYTES);
    }

    private static void assertFails(Kind kind, String words, ThrowingCallable call) {
        assertThatThrownBy(call)
                .hasMessageContaining(words)
                .isInstanceOfSatisfying(
                        ViceroyException.class, e -> assertThat(e.kind()).isEqualTo(kind));
    }
}
