package io.viceroy.internal.protocol;

import com.fasterxml.jackson.annotation.JsonInclude;
import com.fasterxml.jackson.annotation.JsonSetter;
import com.fasterxml.jackson.annotation.JsonSubTypes;
import com.fasterxml.jackson.annotation.JsonTypeInfo;
import com.fasterxml.jackson.annotation.Nulls;
import io.viceroy.wire.Access;
import io.viceroy.wire.RemoteTensor;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.UUID;
import org.jspecify.annotations.Nullable;

/** What a client and an owner say to each other over the control link. */
@JsonTypeInfo(use = JsonTypeInfo.Id.NAME, property = "type", defaultImpl = Message.Unknown.class)
@JsonSubTypes({
    @JsonSubTypes.Type(value = Message.Hello.class, name = "hello"),
    @JsonSubTypes.Type(value = Message.Challenge.class, name = "challenge"),
    @JsonSubTypes.Type(value = Message.Proof.class, name = "proof"),
    @JsonSubTypes.Type(value = Message.Welcome.class, name = "welcome"),
    @JsonSubTypes.Type(value = Message.Goodbye.class, name = "goodbye"),
    @JsonSubTypes.Type(value = Message.Heartbeat.class, name = "heartbeat"),
    @JsonSubTypes.Type(value = Message.Lookup.class, name = "lookup"),
    @JsonSubTypes.Type(value = Message.Found.class, name = "found"),
    @JsonSubTypes.Type(value = Message.ListNames.class, name = "list"),
    @JsonSubTypes.Type(value = Message.Listing.class, name = "listing"),
    @JsonSubTypes.Type(value = Message.GetStats.class, name = "get-stats"),
    @JsonSubTypes.Type(value = Message.Stats.class, name = "stats"),
    @JsonSubTypes.Type(value = Message.ListCards.class, name = "list-cards"),
    @JsonSubTypes.Type(value = Message.Cards.class, name = "cards"),
    @JsonSubTypes.Type(value = Message.GetSample.class, name = "get-sample"),
    @JsonSubTypes.Type(value = Message.Connect.class, name = "connect"),
    @JsonSubTypes.Type(value = Message.Connected.class, name = "connected"),
    @JsonSubTypes.Type(value = Message.Attach.class, name = "attach"),
    @JsonSubTypes.Type(value = Message.Attached.class, name = "attached"),
    @JsonSubTypes.Type(value = Message.Revoke.class, name = "revoke"),
    @JsonSubTypes.Type(value = Message.Release.class, name = "release"),
    @JsonSubTypes.Type(value = Message.Retire.class, name = "retire"),
    @JsonSubTypes.Type(value = Message.Retired.class, name = "retired"),
    @JsonSubTypes.Type(value = Message.OpenSignals.class, name = "open-signals"),
    @JsonSubTypes.Type(value = Message.SignalsOpened.class, name = "signals-opened"),
    @JsonSubTypes.Type(value = Message.Notify.class, name = "notify"),
    @JsonSubTypes.Type(value = Message.FetchAndAdd.class, name = "fetch-and-add"),
    @JsonSubTypes.Type(value = Message.CompareAndSwap.class, name = "compare-and-swap"),
    @JsonSubTypes.Type(value = Message.Applied.class, name = "applied"),
    @JsonSubTypes.Type(value = Message.Describe.class, name = "describe"),
    @JsonSubTypes.Type(value = Message.Described.class, name = "described"),
    @JsonSubTypes.Type(value = Message.DescribedLent.class, name = "described-lent"),
    @JsonSubTypes.Type(value = Message.ListVersions.class, name = "list-versions"),
    @JsonSubTypes.Type(value = Message.Versions.class, name = "versions"),
    @JsonSubTypes.Type(value = Message.Pin.class, name = "pin"),
    @JsonSubTypes.Type(value = Message.Pinned.class, name = "pinned"),
    @JsonSubTypes.Type(value = Message.Unpin.class, name = "unpin"),
    @JsonSubTypes.Type(value = Message.GetRun.class, name = "get-run"),
    @JsonSubTypes.Type(value = Message.Run.class, name = "run"),
    @JsonSubTypes.Type(value = Message.GetDeltas.class, name = "get-deltas"),
    @JsonSubTypes.Type(value = Message.Deltas.class, name = "deltas"),
    @JsonSubTypes.Type(value = Message.Report.class, name = "report"),
    @JsonSubTypes.Type(value = Message.Withdraw.class, name = "withdraw"),
    @JsonSubTypes.Type(value = Message.Reported.class, name = "reported"),
    @JsonSubTypes.Type(value = Message.Recheck.class, name = "recheck"),
    @JsonSubTypes.Type(value = Message.RelayRead.class, name = "relay-read"),
    @JsonSubTypes.Type(value = Message.Locate.class, name = "locate"),
    @JsonSubTypes.Type(value = Message.Located.class, name = "located"),
    @JsonSubTypes.Type(value = Message.Referred.class, name = "referred"),
    @JsonSubTypes.Type(value = Message.ListSets.class, name = "list-sets"),
    @JsonSubTypes.Type(value = Message.Sets.class, name = "sets"),
    @JsonSubTypes.Type(value = Message.Failed.class, name = "failed")
})
public sealed interface Message {
    int NONCE_BYTES = 32;
    int PROOF_BYTES = 32;
    long LEAST_SILENCE_MILLIS = 100;

    /** A client's question. Each is safe to repeat, but for a {@link Signal}. */
    sealed interface Request extends Message {
        long request();
    }

    /** A request with an effect. The owner ignores one whose number is not above that of the link's last signal. */
    sealed interface Signal extends Request {}

    /** The owner's answer to the request with the same number. */
    sealed interface Reply extends Message {
        long request();
    }

    /**
     * Opens the greeting.
     *
     * @param process how the client wants to be named in the owner's errors and logs
     * @param silenceMillis how long the sender waits for a message before it gives the link up
     */
    record Hello(
            int oldestVersion,
            int newestVersion,
            List<String> capabilities,
            String process,
            String nonce,
            long silenceMillis)
            implements Message {
        public Hello {
            Checks.range("oldestVersion", oldestVersion, 1, newestVersion);
            capabilities = Checks.items("capabilities", capabilities);
            Checks.range("the length of process", process.length(), 0, 256);
            Checks.hex("nonce", nonce, NONCE_BYTES);
            Checks.range("silenceMillis", silenceMillis, LEAST_SILENCE_MILLIS, Integer.MAX_VALUE);
        }
    }

    /** Names the version and the capabilities that both sides have, and asks for proof of a token. */
    record Challenge(int version, List<String> capabilities, String nonce, long silenceMillis) implements Message {
        public Challenge {
            Checks.range("version", version, 1, Integer.MAX_VALUE);
            capabilities = Checks.items("capabilities", capabilities);
            Checks.hex("nonce", nonce, NONCE_BYTES);
            Checks.range("silenceMillis", silenceMillis, LEAST_SILENCE_MILLIS, Integer.MAX_VALUE);
        }
    }

    /** Holds one proof for each token that the client has. */
    record Proof(List<String> proofs) implements Message {
        public Proof {
            Checks.range("the size of proofs", proofs.size(), 0, Protocol.MAX_PROOFS);
            proofs = List.copyOf(proofs);
            proofs.forEach(proof -> Checks.hex("a proof", proof, PROOF_BYTES));
        }
    }

    /**
     * Ends the greeting.
     *
     * @param proof the owner's proof of the token that matched, or empty if the owner has no tokens
     * @param access the most that the client may do
     */
    record Welcome(String proof, UUID incarnation, Access access, List<String> transports) implements Message {
        public Welcome {
            Checks.hex("proof", proof, proof.isEmpty() ? 0 : PROOF_BYTES);
            transports = Checks.items("transports", transports);
        }
    }

    /** Says why the sender is about to close the link. */
    record Goodbye(Problem problem) implements Message {}

    record Heartbeat() implements Message {}

    record Lookup(long request, String name) implements Request {
        public Lookup {
            Checks.name(name);
        }
    }

    record Found(long request, RemoteTensor handle) implements Reply {}

    /** Asks for the next page of published tensors, those whose names sort after {@code after}. */
    record ListNames(long request, String after) implements Request {}

    record Listing(long request, List<RemoteTensor> handles, boolean more) implements Reply {
        public Listing {
            handles = Checks.items("handles", handles);
            Checks.range("the size of handles", handles.size(), more ? 1 : 0, Protocol.MAX_ITEMS);
        }
    }

    record GetStats(long request) implements Request {}

    record Stats(long request, Map<String, Long> values) implements Reply {
        public Stats {
            values = Collections.unmodifiableMap(new TreeMap<>(Map.copyOf(values)));
        }
    }

    /** Asks for the names of the NICs on which the owner has a transport. It needs {@link Protocol#CARDS}. */
    record ListCards(long request, String transport) implements Request {}

    record Cards(long request, List<String> names) implements Reply {
        public Cards {
            names = Checks.items("names", names);
        }
    }

    /** Asks for known bytes to try paths with, which last as long as the link. It needs {@link Protocol#CARDS}. */
    record GetSample(long request) implements Request {}

    /**
     * Offers the client's end of a new data channel, under a random identity that is never used again.
     *
     * @param cards the NICs among which the owner chooses, or none for all
     */
    record Connect(
            long request,
            UUID channel,
            ConnectionInfo info,

            @JsonSetter(nulls = Nulls.AS_EMPTY) @JsonInclude(JsonInclude.Include.NON_EMPTY)
            List<String> cards)
            implements Request {
        public Connect {
            cards = Checks.items("cards", cards);
        }
    }

    record Connected(long request, ConnectionInfo info) implements Reply {}

    /** Asks for the keys of exports. The channel holds each until it releases it or is retired. */
    record Attach(long request, UUID channel, List<UUID> ids) implements Request {
        public Attach {
            ids = Checks.items("ids", ids);
        }
    }

    record Attached(long request, List<Grant> grants) implements Reply {
        public Attached {
            grants = Checks.items("grants", grants);
        }
    }

    /** The owner is dropping exports that the channel holds. */
    record Revoke(UUID channel, List<UUID> ids) implements Message {
        public Revoke {
            ids = Checks.items("ids", ids);
        }
    }

    /** The channel will not touch these exports again. */
    record Release(UUID channel, List<UUID> ids) implements Message {
        public Release {
            ids = Checks.items("ids", ids);
        }
    }

    /** Asks the owner to end a channel, which may have been opened over an earlier link. */
    record Retire(long request, UUID channel) implements Request {}

    /** Nothing that was sent over the channel can land any more. */
    record Retired(long request) implements Reply {}

    /** Opens the link's channel for notifications and atomics, in place of its last. */
    record OpenSignals(long request) implements Signal {}

    /** Names the channel, so that it can be retired like any other. */
    record SignalsOpened(long request, UUID channel) implements Reply {}

    record Notify(long request, UUID id, long tag) implements Signal {}

    /** @param offset in bytes from the start of the export */
    record FetchAndAdd(long request, UUID id, long offset, long addend) implements Signal {}

    record CompareAndSwap(long request, UUID id, long offset, long expected, long desired) implements Signal {}

    /** @param previous what an atomic found, or zero for a notification */
    record Applied(long request, long previous) implements Reply {}

    /** Asks for a page of the tensors of a versioned set, from the one at position {@code from}. */
    record Describe(long request, String name, int from) implements Request {
        public Describe {
            Checks.name(name);
            Checks.range("from", from, 0, Protocol.MAX_VERSIONED_TENSORS);
        }
    }

    /** One page of the answer to {@link Describe}. */
    sealed interface Description extends Reply {
        /** Returns a handle to one {@code I64} for each slot. Its id is also the set's. */
        RemoteTensor stamps();

        int slotCount();

        boolean more();
    }

    record Described(long request, RemoteTensor stamps, List<RemoteTensor> slots, List<Placement> tensors, boolean more)
            implements Description {
        public Described {
            slots = List.copyOf(slots);
            Checks.range("the size of slots", slots.size(), 1, Protocol.MAX_SLOTS);
            tensors = Checks.items("tensors", tensors);
            Checks.range("the size of tensors", tensors.size(), more ? 1 : 0, Protocol.MAX_ITEMS);
        }

        @Override
        public int slotCount() {
            return slots.size();
        }
    }

    /**
     * Describes a set whose only slot is its owner's own tensors. It needs {@link Protocol#LENDING}.
     *
     * @param tensors a handle to each, under the tensor's name. Several may be views of one export.
     */
    record DescribedLent(long request, RemoteTensor stamps, List<RemoteTensor> tensors, boolean more)
            implements Description {
        public DescribedLent {
            tensors = Checks.items("tensors", tensors);
            Checks.range("the size of tensors", tensors.size(), more ? 1 : 0, Protocol.MAX_ITEMS);
            for (RemoteTensor tensor : tensors) {
                // A handle with no name goes by its id.
                int length = tensor.name().equals(tensor.id().toString())
                        ? 0
                        : tensor.name().length();
                Checks.range("the length of name", length, 1, Protocol.MAX_NAME_LENGTH);
            }
        }

        @Override
        public int slotCount() {
            return 1;
        }
    }

    record ListVersions(long request, UUID set) implements Request {}

    record Versions(long request, List<Long> numbers) implements Reply {
        public Versions {
            numbers = Checks.items("numbers", numbers);
        }
    }

    /**
     * Asks the owner to spare the newest version whose number is within {@code least..most}.
     *
     * @param waits whether the reply may wait for such a version to be committed
     */
    record Pin(long request, UUID set, long least, long most, boolean waits) implements Request {
        public Pin {
            Checks.range("least", least, 0, most);
        }
    }

    /** @param stamp what the slot's stamp is until the owner begins to overwrite this version */
    record Pinned(long request, long number, int slot, long stamp) implements Reply {
        public Pinned {
            Checks.range("slot", slot, 0, Protocol.MAX_SLOTS - 1);
        }
    }

    /** Ends a pin, or the wait for one, by the number of its request. */
    record Unpin(long pin) implements Message {}

    /** Tells a rank which runs it was found with, and asks about its own. It needs {@link Protocol#RUNS}. */
    record GetRun(long request, UUID set, Roster roster) implements Request {}

    /**
     * @param clockNanos the reading of the owner's monotonic clock from which the ages count back
     * @param ageNanos the time since the set was opened
     * @param rosters the last few that readers have told of
     */
    record Run(long request, long clockNanos, long ageNanos, List<Commit> commits, List<Roster> rosters)
            implements Reply {
        public Run {
            commits = Checks.items("commits", commits);
            rosters = Checks.items("rosters", rosters);
        }
    }

    /**
     * Looks for the log of a set's deltas. It needs {@link Protocol#DELTAS}.
     *
     * @param asks whether the reader gains from deltas, and so wants them made. If not, the other fields mean nothing
     * @param base the number of the version that the reader holds, or -1
     */
    record GetDeltas(long request, UUID set, boolean asks, long base, int blockBytes, List<Edge> edges)
            implements Request {
        public GetDeltas {
            edges = Checks.items("edges", edges);
        }

        public GetDeltas numbered(long number) {
            return new GetDeltas(number, set, asks, base, blockBytes, edges);
        }
    }

    /** @param log absent if the owner makes no deltas of the set */
    record Deltas(
            long request,

            @JsonSetter @JsonInclude(JsonInclude.Include.NON_NULL) @Nullable
            RemoteTensor log) implements Reply {}

    /** A request to the node's directory. It needs {@link Protocol#DIRECTORY}. */
    sealed interface OfDirectory extends Request {}

    /** Adds an entry, or replaces the one with its id. */
    record Report(long request, Entry entry) implements OfDirectory {}

    record Withdraw(long request, UUID entry) implements OfDirectory {}

    /** @param sources the relays from which a reader is to read. What they lack, it reads from the publishers */
    record Reported(long request, List<Relay> sources) implements Reply {
        public Reported {
            Checks.range("the size of sources", sources.size(), 0, Entry.MAX_SOURCES);
            sources = List.copyOf(sources);
        }
    }

    /** Asks a client to report an entry again, as the answer has changed. */
    record Recheck(UUID entry) implements Message {}

    /** Tells a relay, which cannot see one-sided reads, that a sync has begun or ended to read from it. */
    record RelayRead(boolean ended) implements Message {}

    /**
     * Asks who holds a set.
     *
     * @param waitMillis how long to wait for another revision than {@code known}. With zero, that does not matter
     * @param referred whether another node has sent the client here, which is not done twice
     */
    record Locate(long request, String name, long known, int waitMillis, boolean referred) implements OfDirectory {
        public Locate {
            Checks.name(name);
            Checks.range("waitMillis", waitMillis, 0, Protocol.MAX_WAIT_MILLIS);
        }
    }

    /** @param whereabouts absent if the wait has passed with no news */
    record Located(
            long request,

            @JsonSetter @JsonInclude(JsonInclude.Include.NON_NULL) @Nullable
            Whereabouts whereabouts) implements Reply {}

    /** Says that the node knows nothing of that set, and reports to another directory. */
    record Referred(long request, String directory) implements Reply {
        public Referred {
            Checks.address(directory);
        }
    }

    /** Asks for the next page of sets, those whose names sort after {@code after}. */
    record ListSets(long request, String after) implements OfDirectory {}

    /** @param directory the one to which the node reports, unless that is its own */
    record Sets(
            long request,
            List<SetSummary> sets,
            boolean more,

            @JsonSetter @JsonInclude(JsonInclude.Include.NON_NULL) @Nullable
            String directory)
            implements Reply {
        public Sets {
            sets = Checks.items("sets", sets);
            Checks.range("the size of sets", sets.size(), more ? 1 : 0, Protocol.MAX_ITEMS);
            if (directory != null) {
                Checks.address(directory);
            }
        }
    }

    record Failed(long request, Problem problem) implements Reply {}

    /** A message of a later release. It is ignored: one that needs an answer is sent only under a capability. */
    record Unknown() implements Message {}
}
