package io.viceroy.internal.protocol;

import com.fasterxml.jackson.annotation.JsonSubTypes;
import com.fasterxml.jackson.annotation.JsonTypeInfo;
import io.viceroy.wire.Access;
import java.util.UUID;

/** The owner's answer for one export that a peer wants to reach over a channel. */
@JsonTypeInfo(use = JsonTypeInfo.Id.NAME, property = "outcome")
@JsonSubTypes({
    @JsonSubTypes.Type(value = Grant.Granted.class, name = "granted"),
    @JsonSubTypes.Type(value = Grant.Unreachable.class, name = "unreachable"),
    @JsonSubTypes.Type(value = Grant.Denied.class, name = "denied")
})
public sealed interface Grant {
    UUID id();

    /** The key, with the export's true length and rights, whatever the peer's handle says. */
    record Granted(UUID id, RemoteKey key, long length, Access access) implements Grant {
        public Granted {
            Checks.range("length", length, 0, Long.MAX_VALUE);
        }
    }

    /** This channel's transport cannot reach that memory. The next transport may. */
    record Unreachable(UUID id, String reason) implements Grant {}

    record Denied(UUID id, Problem problem) implements Grant {}
}
