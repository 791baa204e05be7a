package io.viceroy.internal.cache;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.viceroy.internal.memory.Memory;
import io.viceroy.internal.memory.region.Region;
import io.viceroy.internal.runtime.Environment;
import io.viceroy.internal.runtime.Settings;
import io.viceroy.internal.runtime.metrics.Counter;
import io.viceroy.internal.transport.Domain;
import io.viceroy.internal.transport.Registration;
import io.viceroy.internal.transport.contract.Link;
import io.viceroy.testing.TestSettings;
import io.viceroy.wire.DType;
import io.viceroy.wire.Layout;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.reflect.Proxy;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.FutureTask;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicReference;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

/** A cache of three pages, over a device that only keeps count. */
class RegistrationCacheTest {
    private static final int PAGE = 4096;

    private final class Pinned implements Registration {
        final Region region;

        Pinned(Region region) {
            this.region = region;
        }

        @Override
        public void close() {
            whileUnpinning.getAndSet(() -> {}).run();
            assertThat(pinned.remove(this)).as("closed once").isTrue();
        }
    }

    private final Set<Pinned> pinned = ConcurrentHashMap.newKeySet();
    private final Environment environment =
            new Environment(TestSettings.with(new Settings.Limits(1, 1, 1, 100 * PAGE, 3 * PAGE)), Runnable::run);
    private final Memory memory = new Memory(environment);
    private final RegistrationCache cache = new RegistrationCache(environment, TestSettings::registerAtOnce);
    private final Registrations table = cache.of(device());
    private final MemorySegment pages = Arena.ofAuto().allocate(3 * PAGE);
    private final AtomicReference<Runnable> whileUnpinning = new AtomicReference<>(() -> {});
    private final AtomicInteger refusals = new AtomicInteger();
    private volatile int deviceLimit = Integer.MAX_VALUE;

    private Domain device() {
        return (Domain) Proxy.newProxyInstance(
                Domain.class.getClassLoader(),
                new Class<?>[] {Domain.class},
                (self, method, arguments) -> method.getName().equals("register")
                        ? pin((Region) arguments[0])
                        : System.identityHashCode(self));
    }

    private Pinned pin(Region region) {
        if (pinned.size() >= deviceLimit) {
            refusals.incrementAndGet();
            throw new ViceroyException(Kind.OUT_OF_RESOURCES, "the device is full");
        }
        Pinned made = new Pinned(region);
        pinned.add(made);
        return made;
    }

    private static Entry retain(Registrations table, Region region) {
        Entry entry = table.retain(region);
        while (entry == null) {
            CompletableFuture<Void> until = new CompletableFuture<>();
            table.ensure(region, until).join();
            entry = table.retain(region);
            until.complete(null);
        }
        return entry;
    }

    /** Returns the region whose registration served. */
    private Region use(Region region) {
        Entry entry = retain(table, region);
        Pinned registration = (Pinned) entry.registration();
        assertThat(pinned.contains(registration)).as("open while in use").isTrue();
        entry.release();
        return registration.region;
    }

    private Region page() {
        return memory.allocate(PAGE);
    }

    private Region wrap(MemorySegment segment) {
        return memory.wrap(segment, Layout.of(DType.U8, segment.byteSize())).region();
    }

    private List<Region> registered() {
        return pinned.stream().map(each -> each.region).toList();
    }

    private long count(Counter counter) {
        return environment.counters().get(counter);
    }

    @AfterEach
    void nothingOutlivesItsMemory() {
        memory.close();
        environment.close();
        assertThat(pinned).isEmpty();
        assertThat(count(Counter.REGISTERED_BYTES)).isZero();
    }

    @Test
    void aRegionCountsOnceOnAnyNumberOfDevices() {
        List<Registrations> tables = List.of(table, cache.of(device()), cache.of(device()));
        for (Region region : List.of(page(), page(), page())) {
            tables.forEach(each -> retain(each, region).release());
        }
        assertThat(registered()).hasSize(9);
        assertThat(count(Counter.REGISTERED_BYTES)).isEqualTo(3 * PAGE);
        use(page());
        assertThat(registered()).hasSize(7);
    }

    @Test
    void evictsWhatWasUsedLeastRecently() {
        Region first = use(page());
        Region second = use(page());
        Region third = use(page());
        use(first);

        Region fourth = use(page());
        assertThat(registered()).containsExactlyInAnyOrder(first, third, fourth);
        use(third);
        use(second);

        assertThat(registered()).containsExactlyInAnyOrder(second, third, fourth);
        assertThat(count(Counter.CACHE_MISSES)).isEqualTo(5);
        assertThat(count(Counter.CACHE_HITS)).isEqualTo(7);
        assertThat(count(Counter.CACHE_EVICTIONS)).isEqualTo(2);
        assertThat(count(Counter.REGISTERED_BYTES)).isEqualTo(3 * PAGE);
    }

    @Test
    void entriesInUsePassTheLimitUntilTheyAreIdle() {
        List<Entry> inUse =
                Stream.generate(() -> retain(table, page())).limit(5).toList();
        assertThat(pinned).hasSize(5);

        inUse.forEach(Entry::release);

        assertThat(pinned).hasSize(3);
    }

    @Test
    void aRefusalEvictsFromEveryDomainAndTriesOnceMore() {
        deviceLimit = 2;
        Region busy = page();
        Entry inUse = retain(table, busy);
        retain(cache.of(device()), page()).release();

        Region last = page();
        Entry alsoInUse = retain(table, last);
        assertThat(registered()).containsExactlyInAnyOrder(busy, last);
        assertThatThrownBy(() -> use(page())).hasMessageContaining("the device is full");

        inUse.release();
        alsoInUse.release();
        assertThat(count(Counter.REGISTERED_BYTES)).isEqualTo(2 * PAGE);
    }

    @Test
    void aRefusalWaitsForTheRoomThatAnotherThreadIsMaking() throws Exception {
        deviceLimit = 1;
        use(page());
        Region first = page();
        Region second = page();
        FutureTask<Region> secondUse = new FutureTask<>(() -> use(second));
        whileUnpinning.set(() -> {
            Thread other = Thread.ofPlatform().start(secondUse);
            Link.await("the other thread's refusal", () -> refusals.get() >= 2);
            Link.await("its wait", () -> secondUse.isDone() || other.getState() == Thread.State.BLOCKED);
            deviceLimit = 2;
        });
        assertThat(use(first)).isSameAs(first);
        assertThat(secondUse.get()).isSameAs(second);
    }

    @Test
    void idleEntriesGiveWayToExports() {
        use(page());

        environment.reclaimers().retrying(() -> {
            environment.reserveRegistered(100 * PAGE);
            return true;
        });

        assertThat(pinned).isEmpty();
        environment.counters().add(Counter.REGISTERED_BYTES, -100 * PAGE);
    }

    @Test
    void aRangeWithinAnEntrySharesItForAsLongAsItLives() {
        Region whole = use(wrap(pages.asSlice(0, 2 * PAGE)));
        Region inner = wrap(pages.asSlice(100, PAGE));
        assertThat(use(inner)).isSameAs(whole);
        Region overhanging = wrap(pages.asSlice(2 * PAGE - 1, 2));
        assertThat(use(overhanging)).isSameAs(overhanging);

        memory.close(whole);
        assertThat(use(inner)).isSameAs(whole);
        Region later = wrap(pages.asSlice(0, 8));
        assertThat(use(later)).isSameAs(later);

        memory.close(inner);
        assertThat(registered()).containsExactlyInAnyOrder(overhanging, later);
    }

    @Test
    void aWiderEntryIsFoundPastANarrowerOne() {
        use(wrap(pages.asSlice(8, 8)));
        Region whole = use(wrap(pages.asSlice(0, PAGE)));

        assertThat(use(wrap(pages.asSlice(12, 100)))).isSameAs(whole);
    }

    @Test
    void aReadOnlyEntryServesNoDestination() {
        Region readOnly = use(wrap(pages.asSlice(0, PAGE).asReadOnly()));
        assertThat(use(wrap(pages.asSlice(0, 8).asReadOnly()))).isSameAs(readOnly);

        Region writable = wrap(pages.asSlice(0, 8));
        assertThat(use(writable)).isSameAs(writable);
    }

    @Test
    void anAddressAloneNeverHits() {
        MemorySegment bare = MemorySegment.ofAddress(pages.address()).reinterpret(64);
        try (Arena freedWithoutAWord = Arena.ofShared()) {
            use(wrap(bare.reinterpret(freedWithoutAWord, null)));
        }

        for (MemorySegment reused : List.of(bare, bare, pages.asSlice(0, 64), bare.reinterpret(Arena.ofAuto(), null))) {
            Region region = wrap(reused);
            assertThat(use(region)).isSameAs(region);
        }
    }

    @Test
    void threadsThatEvictEachOtherNeverHoldAClosedEntry() {
        List<Region> regions = Stream.concat(
                        Stream.generate(this::page).limit(5),
                        IntStream.of(8, PAGE, 2 * PAGE).mapToObj(bytes -> wrap(pages.asSlice(0, bytes))))
                .toList();
        Runnable work = () ->
                ThreadLocalRandom.current().ints(20_000, 0, regions.size()).forEach(i -> use(regions.get(i)));

        Stream.generate(() -> CompletableFuture.runAsync(work, Thread.ofPlatform()::start))
                .limit(4)
                .toList()
                .forEach(CompletableFuture::join);

        assertThat(count(Counter.CACHE_EVICTIONS)).isPositive();
        assertThat(count(Counter.REGISTERED_BYTES)).isLessThanOrEqualTo(3 * PAGE);
    }
}
