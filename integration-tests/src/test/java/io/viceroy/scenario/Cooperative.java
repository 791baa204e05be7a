package io.viceroy.scenario;

import static io.viceroy.rig.Eventually.eventually;
import static io.viceroy.rig.NodeProcess.await;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatCode;
import static org.assertj.core.api.Assertions.catchThrowableOfType;

import io.viceroy.rig.NodeProcess;
import io.viceroy.rig.Payload;
import io.viceroy.rig.Setup;
import io.viceroy.wire.RemoteTensor;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** For transports whose peers must let go: memory that a frozen one may still write to is not reused. */
abstract class Cooperative extends Stage {
    private NodeProcess owner;
    private NodeProcess writer;
    private CompletableFuture<Void> writing;

    Cooperative(Medium medium) {
        super(medium);
    }

    @BeforeEach
    void failADropByFreezingItsWriter() {
        Duration timeout = medium.shortWait();
        writer = process(Setup.DEFAULTS);
        owner = process(Setup.LISTENING.and(builder -> builder.timeout(timeout)));
        // The owner's short timeout bounds its greeting too, which a cold JVM on a busy host can miss.
        String address = owner.address();
        eventually(() -> writer.run(
                host -> assertThatCode(host.node().peer(address)::stats).doesNotThrowAnyException()));
        eventually(() -> assertThat(tryToDropUnderAFrozenWriter())
                .hasMessageContainingAll("'w' is still held by", "127.0.0.1", medium.transport())
                .matches(failure -> failure.kind() == Kind.TIMEOUT));
    }

    /** Returns null if the writer was frozen between two copies, where it can be shut out. */
    private ViceroyException tryToDropUnderAFrozenWriter() {
        RemoteTensor handle = owner.publish("w", bulkBytes(), FIRST);
        writing = frozenWhileWriting(writer, handle);
        ViceroyException failure = catchThrowableOfType(ViceroyException.class, () -> owner.dropAndMark("w"));
        if (failure == null) {
            writer.jvm().thaw();
            failureOf(() -> await(writing));
            owner.assertMarked("w");
            owner.run(host -> host.tensor("w").close());
        }
        return failure;
    }

    @Test
    void theMemoryIsNotReusedUntilTheWriterWakes() {
        int bytes = bulkBytes();
        assertFails(Kind.TIMEOUT, () -> owner.run(host -> host.tensor("w").close()));
        owner.publish("next", bytes, THIRD);

        writer.jvm().thaw();

        failureOf(() -> await(writing));
        eventually(() -> assertThat(owner.stats()).containsEntry("allocated_bytes", (long) bytes));
        owner.assertHolds("next", THIRD);
    }

    @Test
    void theDropCompletesWhenTheWriterDies() {
        writer.jvm().kill();

        owner.drop("w");

        owner.run(host -> Payload.mark(host.tensor("w")));
        assertThat(owner.stats()).containsEntry("exports", 0L).containsEntry("registered_bytes", 0L);
    }
}
