package io.viceroy.internal.protocol;

import com.fasterxml.jackson.annotation.JsonInclude;
import com.fasterxml.jackson.annotation.JsonSetter;
import com.fasterxml.jackson.annotation.JsonSubTypes;
import com.fasterxml.jackson.annotation.JsonTypeInfo;
import com.fasterxml.jackson.annotation.Nulls;
import io.viceroy.wire.Access;
import java.util.List;
import java.util.UUID;
import org.jspecify.annotations.Nullable;

/** The owner's answer for one export that a peer wants to reach over a channel. */
@JsonTypeInfo(use = JsonTypeInfo.Id.NAME, property = "outcome")
@JsonSubTypes({
    @JsonSubTypes.Type(value = Grant.Granted.class, name = "granted"),
    @JsonSubTypes.Type(value = Grant.Unreachable.class, name = "unreachable"),
    @JsonSubTypes.Type(value = Grant.Denied.class, name = "denied")
})
public sealed interface Grant {
    UUID id();

    /**
     * The key, with the export's true length and rights, whatever the peer's handle says.
     *
     * @param way how the key reaches an accelerator's memory, in words for people. Absent for the host's.
     * @param cards the owner's NICs that are nearest to an accelerator's memory. Absent for the host's.
     */
    record Granted(
            UUID id,
            RemoteKey key,
            long length,
            Access access,

            @JsonSetter @JsonInclude(JsonInclude.Include.NON_NULL) @Nullable
            String way,

            @JsonSetter(nulls = Nulls.AS_EMPTY) @JsonInclude(JsonInclude.Include.NON_EMPTY)
            List<String> cards)
            implements Grant {
        public Granted {
            Checks.range("length", length, 0, Long.MAX_VALUE);
            cards = Checks.items("cards", cards);
        }

        public Granted(UUID id, RemoteKey key, long length, Access access) {
            this(id, key, length, access, null, List.of());
        }

        public Granted near(List<String> nearest) {
            return new Granted(id, key, length, access, way, nearest);
        }
    }

    /** This channel's transport cannot reach that memory. The next transport may. */
    record Unreachable(UUID id, String reason) implements Grant {}

    record Denied(UUID id, Problem problem) implements Grant {}
}
