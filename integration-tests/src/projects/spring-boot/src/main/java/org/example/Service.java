package org.example;

import io.viceroy.shard.Follower;
import io.viceroy.shard.LocalVersion;
import java.time.Duration;
import java.util.Arrays;
import java.util.stream.Stream;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.RestController;

/** Answers each request from one whole version of the followed model. */
@SpringBootApplication
@RestController
public class Service {
    private final Follower policy;

    Service(Follower policy) {
        this.policy = policy;
    }

    /** Returns the version's number, and the distinct values of all its weights. */
    @GetMapping("/weights")
    String weights() {
        try (LocalVersion version = policy.latest(Duration.ofSeconds(30))) {
            long[] values = Stream.of("embeddings", "head")
                    .map(version::tensor)
                    .flatMapToLong(tensor -> {
                        long[] elements = new long[(int) (tensor.byteSize() / Long.BYTES)];
                        tensor.copyTo(elements);
                        return Arrays.stream(elements);
                    })
                    .distinct()
                    .toArray();
            return version.number() + " " + Arrays.toString(values);
        }
    }

    public static void main(String[] arguments) {
        SpringApplication.run(Service.class, arguments);
    }
}
