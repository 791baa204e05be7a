package io.viceroy.internal.directory;

import static java.util.Objects.requireNonNull;

import io.viceroy.internal.protocol.Entry;
import io.viceroy.internal.protocol.Entry.Progress;
import io.viceroy.internal.protocol.Relay;
import java.time.Duration;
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

    /** A reader that is being filled reports several times in this while, unless it is frozen or cut off. */
    private static final Duration SILENCE = Fill.REPORT_PERIOD.multipliedBy(4);

    final Set<Member> children = new LinkedHashSet<>();
    Entry.Reader entry;
    DirectoryCommand.Client client;
    Role role = Role.LEAF;
    List<Member> sources = List.of();

    /** How often readers have found it dead or stalled. */
    int failures;

    /** Whether it is being filled, or has been asked to report. */
    private boolean owesReport;

    private long lastContactNanos;

    /** What it has last reported of its present sources, and since when. */
    private Progress progress = Progress.STARTING;

    private long progressSinceNanos;

    private long progressLastedNanos;

    /** How often it has made way for another. */
    int timesPassed;

    Member(Entry.Reader entry, DirectoryCommand.Client client) {
        this.entry = entry;
        this.client = client;
    }

    void hear(Entry.Reader latest, DirectoryCommand.Client through, long nowNanos) {
        if (latest.progress() != progress) {
            progress = latest.progress();
            progressSinceNanos = nowNanos;
        }
        progressLastedNanos = nowNanos - progressSinceNanos;
        entry = latest;
        client = through;
        lastContactNanos = nowNanos;
        owesReport = latest.progress() != Progress.COMPLETE;
    }

    void follow(List<Member> next) {
        sources.forEach(source -> source.children.remove(this));
        sources = next;
        sources.forEach(source -> source.children.add(this));
        progress = Progress.STARTING;
    }

    /** Asks for a sign of life if there has been none for long, as a complete relay does not report by itself. */
    void probe(long nowNanos) {
        if (!owesReport && nowNanos - lastContactNanos > SILENCE.toNanos()) {
            owesReport = true;
            lastContactNanos = nowNanos;
            client.recheck(entry.id());
        }
    }

    boolean isSilent(long nowNanos) {
        return owesReport && nowNanos - lastContactNanos > SILENCE.toNanos();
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

    /** One report may show a hiccup, and two that come close together say no more than one. */
    boolean isBehind() {
        return progress == Progress.BEHIND && progressLastedNanos >= Fill.REPORT_PERIOD.toNanos() / 2;
    }

    /** On a busy host everyone is held up now and then, so one that has been passed must wait ever longer to pass back. */
    boolean isHeldUp() {
        return progress == Progress.HELD_UP
                && progressLastedNanos >= 3 * Fill.REPORT_PERIOD.toNanos() / 2 * timesPassed * timesPassed;
    }
}
