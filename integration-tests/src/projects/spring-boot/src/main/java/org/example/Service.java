package org.example;

import com.fasterxml.jackson.databind.ObjectMapper;
import io.micrometer.core.instrument.MeterRegistry;
import io.viceroy.Viceroy;
import io.viceroy.ViceroyExtension;
import io.viceroy.ViceroyMetrics;
import io.viceroy.tensor.Tensor;
import io.viceroy.wire.DType;
import io.viceroy.wire.RemoteTensor;
import java.io.IOException;
import java.util.Arrays;
import java.util.concurrent.CompletableFuture;
import org.apache.pekko.actor.typed.ActorSystem;
import org.apache.pekko.actor.typed.javadsl.Behaviors;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.context.annotation.Bean;

/** Has one node inside its own actor system, and one beside it. */
@SpringBootApplication
public class Service {
    record Job(RemoteTensor modelWeights) {}

    @Bean(destroyMethod = "terminate")
    ActorSystem<Runnable> actors() {
        return ActorSystem.create(
                Behaviors.receiveMessage(task -> {
                    task.run();
                    return Behaviors.same();
                }),
                "mine");
    }

    @Bean
    Viceroy client() {
        return Viceroy.start();
    }

    @Bean
    ViceroyMetrics metrics(Viceroy client) {
        return new ViceroyMetrics(client);
    }

    public static void main(String[] arguments) throws IOException {
        try (ConfigurableApplicationContext context = SpringApplication.run(Service.class)) {
            @SuppressWarnings("unchecked")
            ActorSystem<Runnable> actors = context.getBean(ActorSystem.class);
            Viceroy owner = ViceroyExtension.get(actors).node();
            Tensor weights = owner.allocate(DType.F32, 2);
            weights.setDouble(42, 1);

            ObjectMapper mapper = context.getBean(ObjectMapper.class);
            String json =
                    mapper.writeValueAsString(new Job(owner.export(weights).handle()));
            RemoteTensor remote = mapper.readValue(json, Job.class).modelWeights();

            Viceroy client = context.getBean(Viceroy.class);
            float[] values = new float[2];
            client.read(remote).copyTo(values);
            String transport = client.explain(remote).transport();
            long timed = context.getBean(MeterRegistry.class)
                    .get("viceroy.transfers")
                    .tag("operation", "read")
                    .timer()
                    .count();
            client.close();

            CompletableFuture<String> answer = new CompletableFuture<>();
            actors.tell(() -> answer.complete("my actors still run"));
            System.out.printf(
                    "read %s by %s in %d timed transfer, and %s%n",
                    Arrays.toString(values), transport, timed, answer.join());
        }
    }
}
