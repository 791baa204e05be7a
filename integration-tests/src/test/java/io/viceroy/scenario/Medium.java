package io.viceroy.scenario;

import io.viceroy.rig.Setup;
import java.time.Duration;

/**
 * A transport, as far as the scenarios must know it.
 *
 * @param encryption the setting. Unless it is off, a link through a proxy is encrypted.
 * @param queueDepth the most requests that a channel has in flight
 * @param requestBytes the most that one request moves
 * @param slowness how many times slower than a real host the test's host is
 */
record Medium(String transport, String encryption, int queueDepth, long requestBytes, int slowness) {
    static final Medium TCP = new Medium("tcp", "off", 1024, 1 << 19, 1);
    static final Medium ENCRYPTED_TCP = new Medium("tcp", "required", 1024, 1 << 20, 1);
    static final Medium SHM = new Medium("shm", "off", 64, 32 << 20, 1);
    static final Medium FABRIC = new Medium("fabric", "off", 256, 1 << 20, 1);
    static final Medium SOFT_ROCE = new Medium("verbs", "off", 256, 1 << 20, 20);

    /** Returns the settings of every node. Its waits are long, so that only the deadlines that a test sets pass. */
    Setup setup() {
        String name = transport;
        return Setup.of("silence", "3m")
                .and(Setup.of("encryption", encryption))
                // A fault must know which connection it strikes, on any number of processors.
                .and(Setup.of("tcp.streams", 1))
                // Every fault would otherwise take four times as long to show.
                .and(Setup.of("verbs.ack-timeout", "250ms"))
                .and(builder -> builder.transport(name).timeout(Duration.ofMinutes(1)));
    }

    /** Returns a count or a size that this host gets through in reasonable time. */
    int scaled(int count) {
        return Math.max(1, count / slowness);
    }

    /** Returns a deadline that is meant to pass, but which leaves time for what comes before the fault. */
    Duration shortWait() {
        return Duration.ofSeconds(slowness == 1 ? 2 : 8);
    }
}
