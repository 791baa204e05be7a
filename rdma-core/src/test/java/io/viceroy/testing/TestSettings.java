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
        return with(transport, List.of(devices), DEFAULT.progressThreads(), DEFAULT.limits());
    }

    /** Stands in for a domain's actor, and registers on the caller's thread. */
    public static RegistrationQueue registerAtOnce(Domain domain) {
        return (_, registration) -> CompletableFuture.runAsync(registration, Runnable::run);
    }

    public static Environment environment() {
        return new Environment(DEFAULT, Thread::startVirtualThread);
    }

    public static Settings with(Settings.Limits limits) {
        return with(DEFAULT.transport(), DEFAULT.devices(), DEFAULT.progressThreads(), limits);
    }

    public static Settings withProgressThreads(int threads) {
        return with(DEFAULT.transport(), DEFAULT.devices(), threads, DEFAULT.limits());
    }

    private static Settings with(String transport, List<String> devices, int threads, Settings.Limits limits) {
        return new Settings(
                transport,
                devices,
                DEFAULT.peerDevices(),
                DEFAULT.timeout(),
                DEFAULT.drainTime(),
                DEFAULT.releaseGrace(),
                DEFAULT.spinTime(),
                threads,
                DEFAULT.tcpStreams(),
                DEFAULT.verbs(),
                limits);
    }
}
