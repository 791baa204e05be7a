package io.viceroy.shard;

import io.viceroy.internal.runtime.failure.Failures;
import java.util.Optional;
import java.util.function.Function;

/** What a reader takes of a model. */
sealed interface Want {
    /** Returns whether the answer depends on the model, which must then have no tensor missing. */
    boolean needsWholeModel();

    Sharding of(Sharding model);

    record Fixed(Sharding sharding) implements Want {
        @Override
        public boolean needsWholeModel() {
            return false;
        }

        @Override
        public Sharding of(Sharding model) {
            return sharding;
        }
    }

    /** Applies a user's rule once to each model. */
    final class Derived implements Want {
        private final Function<Sharding, Sharding> rule;
        private final Recent<Sharding, Sharding> results = new Recent<>(1);

        Derived(Function<Sharding, Sharding> rule) {
            this.rule = rule;
        }

        @Override
        public boolean needsWholeModel() {
            return true;
        }

        @Override
        public Sharding of(Sharding model) {
            return results.get(
                    model,
                    () -> Optional.ofNullable(rule.apply(model))
                            .orElseThrow(
                                    () -> Failures.misuse(
                                            "the rule given to sharding() has returned null: return the part of the model to keep")));
        }
    }
}
