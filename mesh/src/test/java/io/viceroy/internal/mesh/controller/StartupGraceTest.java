package io.viceroy.internal.mesh.controller;

import static org.assertj.core.api.Assertions.assertThat;

import io.viceroy.internal.mesh.detection.UnreachableMembers;
import io.viceroy.internal.mesh.protocol.Envelope;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.atomic.AtomicLong;
import org.apache.pekko.actor.Address;
import org.apache.pekko.actor.testkit.typed.javadsl.TestInbox;
import org.apache.pekko.cluster.UniqueAddress;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

class StartupGraceTest {
    private static final Duration TICK = Duration.ofSeconds(1);
    private static final long NEWCOMER = 7;
    private static final int START_TIMEOUT_TICKS = 300;

    private final AtomicLong now = new AtomicLong();
    private final StartupGrace grace = new StartupGrace(TICK, TICK.multipliedBy(START_TIMEOUT_TICKS), now::get);

    private Envelope.Complaint complaint = new Envelope.Complaint(1, List.of(NEWCOMER));

    @BeforeEach
    void start() {
        WorkerProcess worker = new WorkerProcess(0, new Origin.Joined(0), "rank 0");
        assertThat(isExcusedAfter(0)).isFalse();
        grace.begin(List.of(worker));
        assertThat(isExcusedAfter(1)).as("while no worker has applied").isFalse();
        worker.inbox = TestInbox.<Envelope>create().getRef();
        assertThat(isExcusedAfter(1)).isTrue();
        worker.member = new UniqueAddress(new Address("pekko", "viceroy"), NEWCOMER);
        grace.end(List.of(worker));
    }

    @Test
    void complaintsAmongOlderWorkersDoNotProlongIt() {
        complaint = new Envelope.Complaint(1, List.of(2L));

        assertThat(isExcusedAfter(UnreachableMembers.TICKS_OF_PAUSE - 1)).isTrue();
        assertThat(isExcusedAfter(1)).isFalse();
    }

    @Test
    void complaintsThatGoOnFromTheStartCountOnlyAfterTheStartTimeout() {
        for (int tick = 0; tick < START_TIMEOUT_TICKS; tick++) {
            assertThat(isExcusedAfter(1)).isTrue();
        }
        assertThat(isExcusedAfter(1)).isFalse();
    }

    @Test
    void onceTheyHaveDiedDownTheNextCountsAtOnce() {
        assertThat(isExcusedAfter(1)).isTrue();
        assertThat(isExcusedAfter(UnreachableMembers.TICKS_OF_PAUSE)).isFalse();
    }

    private boolean isExcusedAfter(int ticks) {
        now.addAndGet(TICK.multipliedBy(ticks).toNanos());
        return grace.excusesComplaint(complaint);
    }
}
