package io.viceroy.internal.protocol;

import com.fasterxml.jackson.annotation.JsonSubTypes;
import com.fasterxml.jackson.annotation.JsonTypeInfo;
import io.viceroy.wire.Access;
import io.viceroy.wire.RemoteTensor;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.UUID;

/** What a dialer and an owner say to each other over the control link. */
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
    @JsonSubTypes.Type(value = Message.Connect.class, name = "connect"),
    @JsonSubTypes.Type(value = Message.Connected.class, name = "connected"),
    @JsonSubTypes.Type(value = Message.Attach.class, name = "attach"),
    @JsonSubTypes.Type(value = Message.Attached.class, name = "attached"),
    @JsonSubTypes.Type(value = Message.Revoke.class, name = "revoke"),
    @JsonSubTypes.Type(value = Message.Release.class, name = "release"),
    @JsonSubTypes.Type(value = Message.Retire.class, name = "retire"),
    @JsonSubTypes.Type(value = Message.Retired.class, name = "retired"),
    @JsonSubTypes.Type(value = Message.Failed.class, name = "failed")
})
public sealed interface Message {
    int NONCE_BYTES = 32;
    int PROOF_BYTES = 32;
    long LEAST_SILENCE_MILLIS = 100;

    /** A dialer's question. Each is safe to repeat. */
    sealed interface Request extends Message {
        long request();
    }

    /** The owner's answer to the request with the same number. */
    sealed interface Reply extends Message {
        long request();
    }

    /**
     * Opens the greeting.
     *
     * @param process how the dialer wants to be named in the owner's errors and logs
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

    /** Holds one proof for each token that the dialer has. */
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
     * @param access the most that the dialer may do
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
            Checks.range("the length of name", name.length(), 1, Protocol.MAX_NAME_LENGTH);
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

    /** Offers the dialer's end of a new data channel, under a random identity that is never used again. */
    record Connect(long request, UUID channel, ConnectionInfo info) implements Request {}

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

    record Failed(long request, Problem problem) implements Reply {}

    /** A message of a later release. It is ignored: one that needs an answer is sent only under a capability. */
    record Unknown() implements Message {}
}
