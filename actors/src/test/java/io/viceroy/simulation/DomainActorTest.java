package io.viceroy.simulation;

import static org.assertj.core.api.Assertions.assertThat;

import io.viceroy.internal.domain.DomainCommand;
import io.viceroy.internal.domain.DomainRef;
import io.viceroy.internal.domain.Domains;
import io.viceroy.internal.runtime.Environment;
import io.viceroy.internal.runtime.failure.Failures;
import io.viceroy.internal.runtime.metrics.Counter;
import io.viceroy.internal.topology.Adapter;
import io.viceroy.internal.topology.Place;
import io.viceroy.internal.transport.Domain;
import java.lang.reflect.Proxy;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

/** The actor of a domain, on the simulated clock. */
class DomainActorTest {
    private final World world = new World(0);
    private final Environment environment = world.newEnvironment();
    private final DomainRef actor =
            new DomainRef(environment, world, _ -> new Fabric(world, Fabric.Mode.ENFORCED, _ -> null));

    private long millisUntilRestart() {
        world.heal();
        long startNanos = world.nanoTime();
        CompletableFuture<Void> restart = actor.mailbox().ask(reply -> new DomainCommand.ThreadFailed("server", reply));
        world.runUntil(restart::isDone, "the thread may start again");
        return Duration.ofNanos(world.nanoTime() - startNanos).toMillis();
    }

    @Test
    void aThreadThatKeepsFailingWaitsEverLonger() {
        assertThat(Stream.generate(this::millisUntilRestart).limit(9))
                .containsExactly(10L, 20L, 40L, 80L, 160L, 320L, 640L, 1000L, 1000L);

        world.after(Duration.ofSeconds(5), () -> {});
        world.runOut();

        assertThat(millisUntilRestart()).isEqualTo(10);
        assertThat(environment.counters().get(Counter.THREADS_RESTARTED)).isEqualTo(10);
    }

    @Test
    void anOwnerNamesTheNicsNearestToAGpuUnlessAllAreAsNear() {
        Domains domains = new Domains(environment, world);
        addCard(domains, "verbs", "nic0", new Place(List.of("root0", "switch0", "nic0"), 0));
        addCard(domains, "verbs", "nic1", new Place(List.of("root0", "switch0", "nic1"), 0));
        addCard(domains, "verbs", "nic2", new Place(List.of("root0", "switch1", "nic2"), 0));
        addCard(domains, "verbs", "nic3", new Place(List.of("root1", "switch2", "nic3"), 1));
        addCard(domains, "fabric", "efa0", new Place(List.of("root2", "switch3", "efa0"), 1));
        Place besideTwo = new Place(List.of("root0", "switch0", "gpu"), 0);

        assertThat(domains.cardsNear(besideTwo, "verbs")).containsExactly("nic0", "nic1");
        assertThat(domains.cardsNear(new Place(List.of("root0", "switch1", "gpu"), 0), "verbs"))
                .containsExactly("nic2");
        assertThat(domains.cardsNear(new Place(List.of("root2", "switch3", "gpu"), 1), "verbs"))
                .as("that of its socket, and no other transport's")
                .containsExactly("nic3");
        assertThat(domains.cardsNear(Place.UNKNOWN, "verbs")).isEmpty();
        assertThat(domains.cardsNear(besideTwo, "fabric")).isEmpty();
        assertThat(domains.cardsNear(besideTwo, "tcp")).isEmpty();
    }

    private void addCard(Domains domains, String transport, String name, Place place) {
        Map<String, Object> answers = Map.of("transport", transport, "adapter", new Adapter(name, 1, place, true, 400));
        Domain card = (Domain) Proxy.newProxyInstance(
                Domain.class.getClassLoader(),
                new Class<?>[] {Domain.class},
                (_, method, _) -> answers.get(method.getName()));
        DomainRef added = new DomainRef(environment, world, _ -> card);
        world.runUntil(added.opening()::isDone, "the NIC is open");
        domains.add(added);
    }

    @Test
    void largeRegistrationsDoNotHoldSmallOnesUp() {
        world.heal();
        world.runOut();
        List<CompletableFuture<Void>> large =
                Stream.generate(() -> actor.add(1L << 30, () -> {})).limit(100).toList();
        CompletableFuture<Void> small = actor.add(8, () -> {});

        world.runUntil(small::isDone, "the small one ends");

        assertThat(large).filteredOn(CompletableFuture::isDone).hasSizeLessThan(50);
    }

    @Test
    void aRegistrationThatFailsLeavesTheQueueWorking() {
        world.runOut();
        List<CompletableFuture<Void>> failing = Stream.generate(() -> actor.add(1L << 30, () -> {
                    throw Failures.misuse("refused");
                }))
                .limit(10)
                .toList();
        CompletableFuture<Void> sound = actor.add(8, () -> {});

        world.runOut();

        assertThat(failing).allMatch(CompletableFuture::isCompletedExceptionally);
        assertThat(sound).isCompleted();
    }
}
