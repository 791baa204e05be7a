package io.viceroy.testing;

import io.viceroy.internal.cache.RegistrationQueue;
import io.viceroy.internal.runtime.Environment;
import io.viceroy.internal.runtime.Settings;
import io.viceroy.internal.transport.Domain;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;

/** Settings for tests below the actors, with deadlines that an emulated host can keep. */
public final class TestSettings {
    public static final Settings DEFAULT = new Settings(
            Settings.AUTO,
            List.of(),
            List.of(),
            Duration.ofSeconds(30),
            Duration.ofSeconds(2),
            Duration.ofSeconds(1),
            Duration.ofNanos(50_000),
            1,
            0,
            Settings.Verbs.PLAIN,
            new Settings.Limits(65_536, 1 << 28, 4096, Long.MAX_VALUE, Long.MAX_VALUE));

    private TestSettings() {}

    /** Returns the usual settings with a transport, and with the devices to use. */
    public static Settings with(String transport, String... devices) {
        return new Settings(
                transport,
                List.of(devices),
                List.of(),
                DEFAULT.timeout(),
                DEFAULT.drainTime(),
                DEFAULT.releaseGrace(),
                DEFAULT.spinTime(),
                DEFAULT.progressThreads(),
                DEFAULT.tcpStreams(),
                DEFAULT.verbs(),
                DEFAULT.limits());
    }

    /** Stands in for a domain's actor, and registers on the caller's thread. */
    public static RegistrationQueue registerAtOnce(Domain domain) {
        return (_, registration) -> CompletableFuture.runAsync(registration, Runnable::run);
    }

    public static Environment environment() {
        return new Environment(DEFAULT, Thread::startVirtualThread);
    }

    public static Settings with(Settings.Limits limits) {
        Settings usual = DEFAULT;
        return new Settings(
                usual.transport(),
                usual.devices(),
                usual.peerDevices(),
                usual.timeout(),
                usual.drainTime(),
                usual.releaseGrace(),
                usual.spinTime(),
                usual.progressThreads(),
                usual.tcpStreams(),
                usual.verbs(),
                limits);
    }
}
