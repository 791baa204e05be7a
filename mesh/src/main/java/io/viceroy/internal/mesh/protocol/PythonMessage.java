package io.viceroy.internal.mesh.protocol;

import java.util.Map;
import org.apache.pekko.actor.typed.ActorRef;
import org.jspecify.annotations.Nullable;

/**
 * What a Python actor is sent. A Python process lacks the controller's classes, so values are plain: null, booleans,
 * numbers, strings, bytes, handles, and lists and maps of those.
 */
public sealed interface PythonMessage {
    /** @param survives whether an exception goes to the caller, and leaves the actor running */
    record PythonCall(
            String method,
            Map<String, @Nullable Object> arguments,
            @Nullable ActorRef<Outcome> replyTo,
            boolean survives)
            implements PythonMessage {}

    /** Replaces the variables that the actor was spawned with. */
    record Environment(Map<String, String> variables) implements PythonMessage {}

    /** How a call into Python has ended. */
    sealed interface Outcome {}

    record Result(@Nullable Object value) implements Outcome {}

    /** The class or the method is missing or takes other arguments, or the result is not plain. */
    record Mismatch(String reason) implements Outcome {}

    record Raised(String summary, String traceback) implements Outcome {}
}
