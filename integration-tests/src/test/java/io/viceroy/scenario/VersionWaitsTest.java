package io.viceroy.scenario;

import static io.viceroy.rig.Eventually.eventually;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatCode;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.viceroy.Deadline;
import io.viceroy.RemoteVersions;
import io.viceroy.Snapshot;
import io.viceroy.Versions;
import io.viceroy.Viceroy;
import io.viceroy.rig.NodeProcess;
import io.viceroy.rig.Proxy;
import io.viceroy.rig.Setup;
import io.viceroy.wire.DType;
import java.io.IOException;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicReference;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** Waits for a version, while links break and owners freeze. No transport has a part in them. */
class VersionWaitsTest {
    private static final Duration SHORT = Duration.ofMillis(400);

    @AutoClose
    private final Viceroy client = Viceroy.start();

    @Test
    void aWaitOutlastsAnyNumberOfLostLinks() throws IOException {
        try (Viceroy owner = Setup.LISTENING.start();
                Proxy proxy = new Proxy()) {
            Versions versions = owner.versions("v").tensor("x", DType.I64).open();
            proxy.leadTo(owner.address().orElseThrow());
            RemoteVersions remote = client.peer(proxy.address()).versions("v");
            AtomicReference<Thread> waiter = new AtomicReference<>();
            CompletableFuture<Snapshot> next = CompletableFuture.supplyAsync(
                    () -> remote.after(-1, Duration.ofMinutes(5)), wait -> waiter.set(Thread.startVirtualThread(wait)));
            // A wait whose first dial fails has lost no link, and ends. So it must have reached the owner before a cut.
            eventually(() -> assertThat(waiter.get().getState()).isEqualTo(Thread.State.TIMED_WAITING));
            assertThat(remote.numbers()).isEmpty();

            // Nothing but the wait dials again.
            for (int cuts = 0; cuts < 5 && !next.isDone(); ) {
                eventually(() -> assertThat(next.isDone() || client.stats().get("peers") == 1)
                        .isTrue());
                cuts += proxy.cut();
                proxy.restore();
            }
            versions.begin(1).commit();

            assertThat(NodeProcess.await(next).number()).isEqualTo(1);
        }
    }

    @Test
    @Tag("lab")
    void aWaitOutlastsPausesOfTheOwnerThatAreLongerThanTheTimeout() {
        try (NodeProcess owner = ownerWithOneVersion();
                Viceroy impatient =
                        Viceroy.builder().set("silence", "200ms").timeout(SHORT).start()) {
            AtomicReference<RemoteVersions> remote = new AtomicReference<>();
            eventually(() -> assertThatCode(
                            () -> remote.set(impatient.peer(owner.address()).versions("v")))
                    .doesNotThrowAnyException());
            CompletableFuture<Snapshot> next = CompletableFuture.supplyAsync(
                    () -> remote.get().after(1, Duration.ofMinutes(5)), Thread::startVirtualThread);

            for (int pause = 0; pause < 2; pause++) {
                owner.jvm().freeze();
                eventually(() -> assertThat(impatient.stats()).containsEntry("peers", 0L));
                assertThatThrownBy(remote.get()::numbers).hasMessageContaining("no answer");
                owner.jvm().thaw();
                eventually(() -> assertThat(impatient.stats()).containsEntry("peers", 1L));
            }
            owner.run(host -> host.kept("v", Versions.class).begin(2).commit());

            assertThat(NodeProcess.await(next).number()).isEqualTo(2);
        }
    }

    private static NodeProcess ownerWithOneVersion() {
        NodeProcess owner = NodeProcess.start(Setup.LISTENING);
        owner.run(host -> host.keep(
                        "v", host.node().versions("v").tensor("x", DType.I64).open())
                .begin(1)
                .commit());
        return owner;
    }

    @Test
    void aFrozenOwnerIsNotSaidToHaveNoVersion() {
        try (NodeProcess owner = ownerWithOneVersion()) {
            RemoteVersions remote = client.peer(owner.address()).versions("v");
            owner.jvm().freeze();

            assertThatThrownBy(() -> remote.after(0, SHORT)).hasMessageContaining("no answer within 400 ms");
            assertThatThrownBy(() -> Deadline.in(SHORT).run(remote::latest))
                    .hasMessageContaining("no answer within 400 ms");

            owner.jvm().thaw();
            assertThat(remote.latest().number()).isEqualTo(1);
        }
    }
}
