package io.viceroy.internal.engine;

import static io.viceroy.internal.engine.EngineTest.standIn;
import static org.assertj.core.api.Assertions.assertThat;

import io.viceroy.internal.runtime.Environment;
import io.viceroy.internal.transport.Domain;
import io.viceroy.internal.transport.Poller;
import io.viceroy.testing.TestSettings;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

class ProgressThreadsTest {
    private static final int THREADS = 4;

    private final Environment environment = new Environment(TestSettings.withProgressThreads(THREADS), Runnable::run);
    private final ProgressThreads threads = new ProgressThreads(_ -> environment);
    private final Domain domain = standIn(Domain.class, (method, _) -> switch (method) {
        case "newPoller" -> idlePoller();
        case "hashCode" -> 0;
        default -> "a stand-in";
    });

    private static Poller idlePoller() {
        return standIn(Poller.class, (_, _) -> {
            LockSupport.parkNanos(1_000_000);
            return null;
        });
    }

    private List<Driver> openLanesToNewOwner(int lanes) {
        UUID owner = UUID.randomUUID();
        return Stream.generate(() -> threads.assign(domain, owner)).limit(lanes).toList();
    }

    @AfterEach
    void close() {
        threads.close();
        environment.close();
    }

    @Test
    void anOwnersLanesAreOnDifferentThreadsAndSoAreTheFirstLanesOfSuccessiveOwners() {
        List<List<Driver>> owners = Stream.generate(() -> openLanesToNewOwner(THREADS))
                .limit(THREADS)
                .toList();

        assertThat(owners).allSatisfy(lanes -> assertThat(lanes).doesNotHaveDuplicates());
        assertThat(owners).map(List::getFirst).doesNotHaveDuplicates();
    }

    @Test
    void ownersWithOneLaneEachAreOnDifferentThreads() {
        assertThat(Stream.generate(() -> openLanesToNewOwner(1)).limit(THREADS)).doesNotHaveDuplicates();
    }
}
