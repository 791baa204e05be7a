package org.example;

import com.fasterxml.jackson.databind.ObjectMapper;
import io.viceroy.Viceroy;
import io.viceroy.ViceroyExtension;
import io.viceroy.tensor.Tensor;
import io.viceroy.wire.DType;
import io.viceroy.wire.RemoteTensor;
import jakarta.annotation.PreDestroy;
import java.io.IOException;
import java.util.Arrays;
import java.util.concurrent.CompletableFuture;
import org.apache.pekko.actor.typed.ActorSystem;
import org.apache.pekko.actor.typed.javadsl.Behaviors;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.RestController;

/** Has a second node inside the application's own actor system, and passes a handle through the application's own mapper. */
@RestController
class OwnActors {
    record Job(RemoteTensor modelWeights) {}

    private final ActorSystem<Runnable> actors = ActorSystem.create(
            Behaviors.receiveMessage(task -> {
                task.run();
                return Behaviors.same();
            }),
            "mine");

    private final Viceroy client;
    private final ObjectMapper mapper;

    OwnActors(Viceroy client, ObjectProvider<ObjectMapper> mappers) {
        this.client = client;
        // Spring Boot 4 makes no mapper of Jackson 2.
        this.mapper = mappers.getIfAvailable(ObjectMapper::new);
    }

    @GetMapping("/actors")
    String readFromOwnActors() throws IOException {
        Viceroy owner = ViceroyExtension.get(actors).node();
        Tensor weights = owner.allocate(DType.F32, 2);
        weights.setDouble(42, 1);
        String json = mapper.writeValueAsString(new Job(owner.export(weights).handle()));
        RemoteTensor remote = mapper.readValue(json, Job.class).modelWeights();

        float[] values = new float[2];
        client.read(remote).copyTo(values);
        String transport = client.explain(remote).transport();
        client.close();

        CompletableFuture<String> answer = new CompletableFuture<>();
        actors.tell(() -> answer.complete("my actors still run"));
        return "read %s by %s, and %s".formatted(Arrays.toString(values), transport, answer.join());
    }

    @PreDestroy
    void stop() {
        actors.terminate();
    }
}
