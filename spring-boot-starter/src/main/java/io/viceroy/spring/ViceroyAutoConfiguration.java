package io.viceroy.spring;

import io.viceroy.Viceroy;
import io.viceroy.ViceroyMetrics;
import org.springframework.boot.autoconfigure.AutoConfiguration;
import org.springframework.boot.autoconfigure.condition.ConditionalOnMissingBean;
import org.springframework.boot.autoconfigure.condition.ConditionalOnSingleCandidate;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Import;
import org.springframework.core.env.Environment;

/**
 * Starts a node with Spring's {@code viceroy.*} properties, and follows the set that {@code viceroy.follow.name} names. A bean
 * of the application's own takes the place of any of these. Its beans are thread-safe.
 */
@AutoConfiguration
@Import(FollowerConfiguration.class)
public class ViceroyAutoConfiguration {
    ViceroyAutoConfiguration() {}

    @Bean
    @ConditionalOnMissingBean
    Viceroy viceroy(Environment environment) {
        Viceroy.Builder builder = Viceroy.builder();
        SpringSettings.of(environment).forEach(builder::set);
        return builder.start();
    }

    @Bean
    @ConditionalOnMissingBean
    @ConditionalOnSingleCandidate(Viceroy.class)
    ViceroyMetrics viceroyMetrics(Viceroy node) {
        return new ViceroyMetrics(node);
    }
}
