package io.viceroy.internal.mesh.controller;

import io.viceroy.internal.mesh.config.MeshConfig;
import io.viceroy.internal.text.Address;
import java.nio.file.Path;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** Where a worker process comes from, and comes from again when it is replaced. */
public sealed interface Origin {
    /** @param python the interpreter that hosts the JVM, or null for a JVM alone */
    record Forked(Map<String, String> environment, @Nullable Path python) implements Origin {}

    /** Whichever worker dials the controller and claims this rank. */
    record Joined(int rank) implements Origin {}

    record Attached(Address address) implements Origin {
        public Attached {
            MeshConfig.dialable(address);
        }
    }
}
