package io.viceroy.spring;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.viceroy.Viceroy;
import io.viceroy.ViceroyMetrics;
import io.viceroy.shard.Follower;
import io.viceroy.tensor.Tensor;
import io.viceroy.wire.ViceroyException;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.springframework.boot.ApplicationRunner;
import org.springframework.boot.DefaultApplicationArguments;
import org.springframework.boot.actuate.health.Health;
import org.springframework.boot.actuate.health.HealthIndicator;
import org.springframework.boot.actuate.health.Status;
import org.springframework.boot.context.properties.source.ConfigurationPropertySources;
import org.springframework.context.annotation.AnnotationConfigApplicationContext;
import org.springframework.core.env.MapPropertySource;
import org.springframework.core.env.SystemEnvironmentPropertySource;

/** InstallationLabTest runs a whole service, on Spring Boot 3 and 4. */
class StarterTest {
    private static final String TOKEN = "0123456789abcdef0123456789abcdef";

    @AutoClose
    private final AnnotationConfigApplicationContext context = new AnnotationConfigApplicationContext();

    @Test
    void settingsComeInAnyOfSpringsSpellings() {
        set(Map.of(
                "viceroy.tokenFile", "${folder}/token",
                "folder", "/run",
                "viceroy.devices", "mlx5_0, mlx5_1",
                "viceroy.tokens[0]", TOKEN,
                "viceroy.limits.peers", 3));
        context.getEnvironment()
                .getPropertySources()
                .addFirst(new SystemEnvironmentPropertySource(
                        "test-systemEnvironment",
                        Map.of("VICEROY_LIMITS_PEERS", "4", "VICEROY_TOKEN", TOKEN, "VICEROY_PORT", "tcp://a:1")));

        assertThat(SpringSettings.of(context.getEnvironment()))
                .isEqualTo(Map.of(
                        "token-file",
                        "/run/token",
                        "devices",
                        List.of("mlx5_0", "mlx5_1"),
                        "tokens",
                        List.of(TOKEN),
                        "limits.peers",
                        "4"));
    }

    @Test
    void aMistypedPropertyStopsTheStart() {
        assertThatThrownBy(() -> start(Map.of("viceroy.follow.nmae", "policy")))
                .hasMessageContaining("did you mean 'follow.name'?");
    }

    @Test
    void aNameNeedsAnAddress() {
        assertThatThrownBy(() -> start(Map.of("viceroy.follow.name", "policy")))
                .hasMessageContaining("viceroy.follow.address");
    }

    @Test
    void anEmptyNameFollowsNothing() {
        start(Map.of("viceroy.follow.name", "${model:}", "viceroy.follow.address", "127.0.0.1:1"));

        assertThat(context.getBeanNamesForType(Follower.class)).isEmpty();
    }

    @Test
    void theApplicationsOwnNodeIsMeasuredAndNothingIsFollowedUnasked() {
        context.registerBean("own", Viceroy.class, () -> Viceroy.start());
        start(Map.of());

        assertThat(context.getBeanNamesForType(Viceroy.class)).containsExactly("own");
        assertThat(context.getBeanNamesForType(ViceroyMetrics.class)).hasSize(1);
        assertThat(context.getBeanNamesForType(Follower.class)).isEmpty();
    }

    @Test
    void healthIsUpFromTheFirstVersionAlsoOnceTheTrainerHasGone() throws Exception {
        try (Viceroy trainer = trainer()) {
            follow(trainer, TOKEN);
            assertThat(health().getStatus()).isEqualTo(Status.OUT_OF_SERVICE);

            Map<String, Tensor> model = Map.of("w", trainer.allocate(8));
            trainer.versions("policy").tensorsLike(model).open().publish(7, model);
            awaitFirstVersion();
        }
        assertThat(health().getStatus()).isEqualTo(Status.UP);
        assertThat(health().getDetails()).containsEntry("version", 7L);
    }

    @Test
    void aWrongTokenStopsTheStart() {
        try (Viceroy trainer = trainer()) {
            follow(trainer, "another-" + TOKEN);

            assertThatThrownBy(this::awaitFirstVersion)
                    .isInstanceOf(ViceroyException.class)
                    .hasMessageContaining("token");
            assertThat(health().getStatus()).isEqualTo(Status.DOWN);
        }
    }

    private static Viceroy trainer() {
        return Viceroy.builder().listen("127.0.0.1:0").token(TOKEN).start();
    }

    private void follow(Viceroy trainer, String token) {
        start(Map.of(
                "viceroy.follow.name",
                "policy",
                "viceroy.follow.address",
                trainer.address().orElseThrow(),
                "viceroy.tokens",
                token));
    }

    private void awaitFirstVersion() throws Exception {
        context.getBean(ApplicationRunner.class).run(new DefaultApplicationArguments());
    }

    private Health health() {
        return context.getBean(HealthIndicator.class).health();
    }

    private void set(Map<String, Object> properties) {
        context.getEnvironment().getPropertySources().addFirst(new MapPropertySource("test", properties));
        ConfigurationPropertySources.attach(context.getEnvironment());
    }

    private void start(Map<String, Object> properties) {
        set(properties);
        context.register(ViceroyAutoConfiguration.class);
        context.refresh();
    }
}
