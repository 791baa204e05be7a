package io.viceroy.mesh;

import static org.assertj.core.api.Assertions.assertThat;

import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import org.assertj.core.api.Assertions;
import org.assertj.core.api.ThrowableAssert.ThrowingCallable;

/** What the tests of meshes share. */
final class Rig {
    /** Only a failing test waits this long. */
    static final Duration PATIENCE = Duration.ofSeconds(60);

    static final List<String> QUICK_START = List.of("-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData");

    private Rig() {}

    static Controller.Builder controller() {
        return Controller.builder().set("mesh.jvm-options", QUICK_START).set("timeout", PATIENCE);
    }

    static ViceroyException expect(Kind kind, ThrowingCallable call) {
        Throwable thrown = Assertions.catchThrowable(call);
        assertThat(thrown).isNotNull();
        Throwable failure = thrown instanceof ExecutionException ? thrown.getCause() : thrown;
        assertThat(failure)
                .isInstanceOfSatisfying(
                        ViceroyException.class,
                        typed -> assertThat(typed.kind()).as(typed.getMessage()).isEqualTo(kind));
        return (ViceroyException) failure;
    }

    static <T> T await(CompletionStage<T> stage) throws Exception {
        return stage.toCompletableFuture().get(PATIENCE.toSeconds(), TimeUnit.SECONDS);
    }

    /** Collects what a listener hears. */
    static final class Heard implements Consumer<MemberFailure> {
        private final BlockingQueue<MemberFailure> failures = new LinkedBlockingQueue<>();

        @Override
        public void accept(MemberFailure failure) {
            failures.add(failure);
        }

        MemberFailure next() throws InterruptedException {
            MemberFailure failure = failures.poll(PATIENCE.toSeconds(), TimeUnit.SECONDS);
            assertThat(failure).isNotNull();
            return failure;
        }

        void assertNoMore() {
            assertThat(failures).isEmpty();
        }
    }
}
