package io.viceroy.spring;

import io.viceroy.Viceroy;
import io.viceroy.shard.Follower;
import io.viceroy.shard.FollowerMetrics;
import io.viceroy.wire.ViceroyException;
import java.time.Duration;
import org.springframework.boot.ApplicationRunner;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.boot.autoconfigure.condition.ConditionalOnExpression;
import org.springframework.boot.autoconfigure.condition.ConditionalOnMissingBean;
import org.springframework.boot.autoconfigure.condition.ConditionalOnMissingClass;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.core.Ordered;
import org.springframework.core.annotation.Order;
import org.springframework.core.env.Environment;

/** The followed model, with its meters and its health. */
@Configuration(proxyBeanMethods = false)
// @ConditionalOnProperty would take an empty name, as from ${MODEL:}, for a name.
@ConditionalOnExpression("!environment.getProperty('viceroy.follow.name', '').isEmpty()")
final class FollowerConfiguration {
    private static final String HEALTH_OF_BOOT_3 = "org.springframework.boot.actuate.health.HealthIndicator";
    private static final String HEALTH_OF_BOOT_4 = "org.springframework.boot.health.contributor.HealthIndicator";

    @Bean
    @ConditionalOnMissingBean
    Follower viceroyFollower(Viceroy node, Environment environment) {
        return Follower.of(
                        node,
                        environment.getRequiredProperty("viceroy.follow.name"),
                        environment.getRequiredProperty("viceroy.follow.address"))
                .start();
    }

    @Bean
    @ConditionalOnMissingBean
    FollowerMetrics viceroyFollowerMetrics(Follower follower) {
        return new FollowerMetrics(follower);
    }

    /** Spring reports that it is live before its runners, and that it is ready only after them. */
    @Bean
    @Order(Ordered.HIGHEST_PRECEDENCE)
    ApplicationRunner viceroyFirstVersion(Follower follower) {
        return _ -> {
            while (true) {
                try {
                    follower.latest(Duration.ofDays(1)).close();
                    return;
                } catch (ViceroyException e) {
                    if (e.kind() != ViceroyException.Kind.TIMEOUT) {
                        throw e;
                    }
                }
            }
        };
    }

    @Configuration(proxyBeanMethods = false)
    @ConditionalOnClass(name = HEALTH_OF_BOOT_3)
    static final class HealthOfBoot3 {
        @Bean
        @ConditionalOnMissingBean(name = "viceroyHealthIndicator")
        org.springframework.boot.actuate.health.HealthIndicator viceroyHealthIndicator(Follower follower) {
            return () -> {
                FollowerHealth health = FollowerHealth.of(follower);
                return org.springframework.boot.actuate.health.Health.status(health.status())
                        .withDetails(health.details())
                        .build();
            };
        }
    }

    @Configuration(proxyBeanMethods = false)
    @ConditionalOnClass(name = HEALTH_OF_BOOT_4)
    @ConditionalOnMissingClass(HEALTH_OF_BOOT_3)
    static final class HealthOfBoot4 {
        @Bean
        @ConditionalOnMissingBean(name = "viceroyHealthIndicator")
        org.springframework.boot.health.contributor.HealthIndicator viceroyHealthIndicator(Follower follower) {
            return () -> {
                FollowerHealth health = FollowerHealth.of(follower);
                return org.springframework.boot.health.contributor.Health.status(health.status())
                        .withDetails(health.details())
                        .build();
            };
        }
    }
}
