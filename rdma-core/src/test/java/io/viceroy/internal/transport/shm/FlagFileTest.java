package io.viceroy.internal.transport.shm;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.viceroy.testing.Needs;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

/** The spare words of a flag, under which callers copy by themselves. */
class FlagFileTest {
    @Test
    void aCopyUnderAnySpareWordShowsAndIsWaitedFor() throws Exception {
        Needs.linux();
        try (FlagFile board = new FlagFile()) {
            FlagFile.Flag flag = board.newFlag();
            try (PeerFlag seen = PeerFlag.of(flag.info(), new PeerFiles())) {
                int[] words = IntStream.range(1, FlagFile.Flag.HANDLES)
                        .map(_ -> flag.raiseSpare())
                        .toArray();
                assertThat(words).doesNotHaveDuplicates().doesNotContain(FlagFile.Flag.MAIN);
                assertThat(flag.raiseSpare()).isEqualTo(FlagFile.Flag.MAIN);
                IntStream.of(words).forEach(flag::lower);

                for (int word : words) {
                    assertThat(seen.isRaised()).isFalse();
                    flag.raise(word);
                    assertThat(seen.isRaised()).isTrue();
                    CompletableFuture<Void> waited =
                            CompletableFuture.runAsync(flag::awaitSpares, Thread::startVirtualThread);
                    assertThatThrownBy(() -> waited.get(10, TimeUnit.MILLISECONDS))
                            .isInstanceOf(TimeoutException.class);
                    flag.lower(word);
                    waited.get();
                }
            }
        }
    }

    @Test
    void handlesShowUntilTheLastHasClosedAndHoldUpNoOtherRelease() throws Exception {
        Needs.linux();
        try (FlagFile board = new FlagFile()) {
            FlagFile.Flag flag = board.newFlag();
            try (PeerFlag seen = PeerFlag.of(flag.info(), new PeerFiles())) {
                flag.handleOpens();
                flag.handleOpens();
                assertThat(seen.holdsHandles()).isTrue();
                assertThat(seen.isRaised()).isFalse();

                flag.handleCloses();
                flag.handleCloses();
                flag.awaitSpares();
                flag.handleHasClosed();
                assertThat(seen.holdsHandles()).isTrue();
                assertThat(seen.isRaised()).isTrue();

                flag.handleHasClosed();
                assertThat(seen.holdsHandles()).isFalse();
                assertThat(seen.isRaised()).isFalse();
            }
        }
    }

    @Test
    void noCopyBeginsWhileOthersAreWaitedFor() throws Exception {
        Needs.linux();
        try (FlagFile board = new FlagFile()) {
            FlagFile.Flag flag = board.newFlag();
            int slow = flag.raiseSpare();
            Thread waiter = Thread.ofPlatform().start(flag::awaitSpares);
            while (waiter.getState() != Thread.State.TIMED_WAITING) {
                Thread.sleep(1);
            }
            int late = flag.raiseSpare();
            flag.lower(late);
            flag.lower(slow);
            waiter.join();

            assertThat(late).isEqualTo(FlagFile.Flag.MAIN);
            assertThat(flag.raiseSpare()).isNotEqualTo(FlagFile.Flag.MAIN);
        }
    }
}
