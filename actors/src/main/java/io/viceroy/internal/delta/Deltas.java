package io.viceroy.internal.delta;

import io.viceroy.internal.memory.LocalTensor;
import io.viceroy.internal.memory.Memory;
import io.viceroy.internal.runtime.failure.Failures;
import io.viceroy.internal.runtime.metrics.Counters;
import io.viceroy.wire.RemoteTensor;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.util.Optional;
import java.util.function.Function;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * What a node gives to those who make, relay or apply deltas.
 *
 * @param export gives readers a log, for as long as that is open
 */
public record Deltas(Policy policy, Memory memory, Counters counters, Function<LocalTensor, RemoteTensor> export) {
    private static final Logger log = LoggerFactory.getLogger(Deltas.class);

    /** The values of the setting {@code deltas}. */
    public enum Policy {
        AUTO,
        ALWAYS,
        OFF;

        public static Policy of(String setting) {
            return switch (setting) {
                case "auto" -> AUTO;
                case "always" -> ALWAYS;
                case "off" -> OFF;
                default -> throw Failures.misuse("viceroy.deltas is auto, always or off, not '" + setting + "'");
            };
        }

        /** Returns whether a reader gains from deltas. Other transports than tcp move bytes faster than a core patches them. */
        public boolean paysOver(String transport) {
            return this == ALWAYS || (this == AUTO && transport.equals("tcp"));
        }
    }

    /** Returns a log for versions of some size, unless there is no memory for it. Readers can do without. */
    Optional<DeltaLog> tryAllocate(long versionBytes, int tensors) {
        try {
            return Optional.of(new DeltaLog(this, versionBytes, tensors));
        } catch (ViceroyException e) {
            if (e.kind() != Kind.CLOSED) {
                log.warn("Readers get a version in full, as there is no room for its delta: {}", e.getMessage());
            }
            return Optional.empty();
        }
    }
}
