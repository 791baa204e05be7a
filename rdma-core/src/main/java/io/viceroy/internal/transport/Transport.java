package io.viceroy.internal.transport;

import io.viceroy.internal.net.Port;
import io.viceroy.internal.runtime.Environment;
import io.viceroy.internal.runtime.Settings;
import java.util.List;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * A way to move bytes, found by {@link java.util.ServiceLoader}. A transport only registers, connects, posts, polls and
 * fences: windows, fairness, deadlines, retries, striping and the staging of local memory are the engine's. An owner
 * stages its exports through {@code serving.OwnerStaging}.
 *
 * <p>Throughout this package, a {@link io.viceroy.wire.ViceroyException} reports what a user can mend, and an {@link
 * java.io.IOException} a broken channel.
 */
public interface Transport {
    String name();

    /** Returns this transport's place in the order of preference. The lowest is tried first. */
    int rank();

    /** Returns whether {@code viceroy.transport} names this transport. One with variants takes {@code NAME:VARIANT} too. */
    default boolean answersTo(String setting) {
        return name().equals(setting);
    }

    /** Returns whether a node that names no transport should open this one on this host, without loading its library. */
    default boolean isAutomatic() {
        return true;
    }

    /** Returns what its domains will say of their {@linkplain Domain#protection protection}, without loading its library. */
    default Protection protection() {
        return Protection.NONE;
    }

    /** Describes the libraries and devices that it finds on this host, usable or not. May load libraries, and block. */
    default List<Finding> examine() {
        return List.of();
    }

    /** Says which of its own settings are in force. */
    default List<Finding> describe(Settings settings) {
        return List.of();
    }

    /**
     * Finds the usable devices, and returns a domain for each, best first. May block.
     *
     * @param port where the node listens, if it does
     * @param opener through which each domain is made
     * @throws io.viceroy.wire.ViceroyException if there is none, saying why and what would fix it
     */
    List<Domain> open(Settings settings, @Nullable Port port, Opener opener);

    /** Opens the domains on this thread, for a caller that closes them itself. */
    default List<Domain> open(Environment environment, @Nullable Port port) {
        return open(environment.settings(), port, device -> device.apply(environment));
    }

    /** Has the actor that will own a device open it. */
    interface Opener {
        /** Returns what the function makes of the domain's own environment, or throws what it throws. Blocks. */
        Domain open(Function<Environment, Domain> device);
    }
}
