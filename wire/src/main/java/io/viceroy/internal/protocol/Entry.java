package io.viceroy.internal.protocol;

import com.fasterxml.jackson.annotation.JsonInclude;
import com.fasterxml.jackson.annotation.JsonSetter;
import com.fasterxml.jackson.annotation.JsonSubTypes;
import com.fasterxml.jackson.annotation.JsonTypeInfo;
import io.viceroy.wire.RemoteTensor;
import java.util.List;
import java.util.UUID;
import org.jspecify.annotations.Nullable;

/** What a node tells a directory about one of its sets or one of its syncs. It lasts as long as the node's link. */
@JsonTypeInfo(use = JsonTypeInfo.Id.NAME, property = "role")
@JsonSubTypes({
    @JsonSubTypes.Type(value = Entry.Publisher.class, name = "publisher"),
    @JsonSubTypes.Type(value = Entry.Reader.class, name = "reader")
})
public sealed interface Entry {
    /** The most relays that a reader is offered, and the most items in any list of its entry. */
    int MAX_SOURCES = 32;

    UUID id();

    /** Returns the name of the set. */
    String name();

    /**
     * A whole set, or one rank of a sharded set.
     *
     * @param id the set's
     * @param shards absent if the set is whole
     * @param metadata the set's metadata in JSON, unless it has none
     * @param ageNanos the time since the set was opened
     * @param newest the number of its last commit, which it may hold no more, or -1
     */
    record Publisher(
            UUID id,
            String name,
            String address,
            UUID incarnation,

            @JsonSetter @JsonInclude(JsonInclude.Include.NON_NULL) @Nullable
            Shards shards,

            @JsonSetter @JsonInclude(JsonInclude.Include.NON_NULL) @Nullable
            RemoteTensor metadata,

            long ageNanos,
            long newest,
            List<Commit> commits)
            implements Entry {
        public Publisher {
            Checks.name(name);
            Checks.address(address);
            Checks.range("the size of commits", commits.size(), 0, Protocol.MAX_SLOTS);
            commits = List.copyOf(commits);
        }

        public Publisher at(String otherAddress) {
            return new Publisher(id, name, otherAddress, incarnation, shards, metadata, ageNanos, newest, commits);
        }

        public Publisher holding(List<Commit> otherCommits) {
            return new Publisher(id, name, address, incarnation, shards, metadata, ageNanos, newest, otherCommits);
        }

        /** Returns this entry as it would be reported so much later. */
        public Publisher agedBy(long nanos) {
            List<Commit> older = commits.stream()
                    .map(commit -> new Commit(commit.number(), commit.ageNanos() + nanos, commit.restored()))
                    .toList();
            return new Publisher(id, name, address, incarnation, shards, metadata, ageNanos + nanos, newest, older);
        }
    }

    /**
     * What a directory knows of a rank's sharding, which it never reads.
     *
     * @param layout a digest of the sharding
     * @param tensors a digest of the names of the global tensors of which the rank holds a box
     */
    record Shards(UUID layout, UUID tensors) {}

    /**
     * A reader that is fetching a version, or relays one that it has fetched.
     *
     * @param ageNanos the time since the version was committed
     * @param host equal for readers that share a kernel and a network namespace
     * @param layout a digest of the reader's sharding
     * @param relay absent unless the reader offers what it receives
     * @param unused the layouts of relays that it was offered, and reads nothing from
     * @param lost the relays that have failed it
     */
    record Reader(
            UUID id,
            String name,
            VersionId version,
            long ageNanos,
            UUID host,
            UUID layout,

            @JsonSetter @JsonInclude(JsonInclude.Include.NON_NULL) @Nullable
            Relay relay,

            Progress progress,
            List<UUID> unused,
            List<UUID> lost)
            implements Entry {
        public Reader {
            Checks.name(name);
            Checks.range("the size of unused", unused.size(), 0, MAX_SOURCES);
            Checks.range("the size of lost", lost.size(), 0, MAX_SOURCES);
            unused = List.copyOf(unused);
            lost = List.copyOf(lost);
            if (relay != null && !(relay.id().equals(id) && relay.layout().equals(layout))) {
                throw new IllegalArgumentException("a relay has the id and the layout of its reader");
            }
        }

        public Reader withNoRelay() {
            return new Reader(id, name, version, ageNanos, host, layout, null, progress, unused, lost);
        }
    }

    /** How a reader fares against its sources. */
    enum Progress {
        /** It has not reached them yet. */
        STARTING,
        /** It reads as fast as it can, and its sources could supply it faster. */
        BEHIND,
        KEEPING_UP,
        /** It has read much faster before, or its top speed is not known yet. */
        HELD_UP,
        COMPLETE
    }
}
