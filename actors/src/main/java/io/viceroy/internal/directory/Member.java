package io.viceroy.internal.directory;

import static java.util.Objects.requireNonNull;

import io.viceroy.internal.protocol.Entry;
import io.viceroy.internal.protocol.Entry.Progress;
import io.viceroy.internal.protocol.Relay;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import java.util.UUID;

/** One reader of a {@link Swarm}. */
final class Member {
    /** What a member is to the others. */
    enum Role {
        /** Nobody is sent to it. */
        LEAF,
        /** It relays while it receives, in its cohort's line. */
        FILLING,
        COMPLETE
    }

    final Set<Member> children = new LinkedHashSet<>();
    Entry.Reader entry;
    DirectoryCommand.Client client;
    long heardNanos;
    Role role = Role.LEAF;
    List<Member> sources = List.of();

    /** How often readers have found it dead or stalled. */
    int failures;

    Member(Entry.Reader entry, DirectoryCommand.Client client) {
        this.entry = entry;
        this.client = client;
    }

    UUID host() {
        return entry.host();
    }

    Relay relay() {
        return requireNonNull(entry.relay());
    }

    boolean hasLost(Member source) {
        return entry.lost().contains(source.entry.id());
    }

    boolean keepsUp() {
        return entry.progress() == Progress.KEEPING_UP;
    }
}
