package io.viceroy.mesh;

import static io.viceroy.mesh.Rig.expect;
import static org.assertj.core.api.Assertions.assertThat;

import io.viceroy.wire.ViceroyException.Kind;
import java.time.Duration;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

/** The smallest mesh whose calls go by a tree, of workers inside this JVM. Its heads are the ranks 0, 5, 10 and 15. */
class TreeTest {
    private static final int SIZE = 17;

    /** So many workers in one JVM starve each other as they start. */
    private static final Duration DETECTION_TIME = Duration.ofSeconds(40);

    private final List<LocalWorker> workers = Stream.generate(
                    () -> new LocalWorker(Map.of("mesh.detection-time", DETECTION_TIME)))
            .limit(SIZE)
            .toList();

    @AfterEach
    void closeWorkers() {
        workers.stream()
                .map(worker -> CompletableFuture.runAsync(worker::close, Thread::startVirtualThread))
                .toList()
                .forEach(CompletableFuture::join);
    }

    @Test
    void callsKeepTheirOrderSizesAndErrorsAndOutliveAHead() {
        try (Controller controller =
                Rig.controller().set("mesh.detection-time", DETECTION_TIME).start()) {
            ActorMesh<Puppet.Command> puppets = Puppet.spawn(controller.attach(
                    MeshShape.of("hosts", SIZE),
                    workers.stream().map(LocalWorker::address).toList()));
            assertThat(Puppet.ranks(puppets)).isEqualTo(upTo(SIZE));

            for (int number = 0; number < 20; number++) {
                var _ = (number % 3 == 1 ? puppets.member(7) : puppets).broadcastAsync(new Puppet.Note(number));
            }
            assertThat(puppets.call(Puppet.Notes::new).get(7)).isEqualTo(upTo(20));

            for (int bytes : List.of(4_000, 255_000)) {
                assertThat(puppets.<Object>call(replyTo -> new Puppet.Echo(new byte[bytes], replyTo)))
                        .allMatch(echo -> ((byte[]) echo).length == bytes);
            }

            Iterator<ActorMesh.Reply<Integer>> replies = puppets.<Integer>stream(
                            replyTo -> new Puppet.Hold(Set.of(6), replyTo))
                    .iterator();
            assertThat(Stream.generate(replies::next).limit(SIZE - 1)).noneMatch(reply -> reply.rank() == 6);
            workers.get(5).close();
            assertThat(expect(Kind.PEER_LOST, () -> puppets.broadcast(new Puppet.Release())))
                    .hasMessageStartingWith("rank 5 of puppets");
            assertThat(replies.next()).isEqualTo(new ActorMesh.Reply<>(6, 6));
        }
    }

    private static List<Integer> upTo(int end) {
        return IntStream.range(0, end).boxed().toList();
    }
}
