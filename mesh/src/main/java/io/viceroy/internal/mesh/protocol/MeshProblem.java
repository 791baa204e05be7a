package io.viceroy.internal.mesh.protocol;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.viceroy.internal.text.Printable;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.io.PrintWriter;
import java.io.StringWriter;

/**
 * Why a request failed, or a member ended.
 *
 * @param delivered false if the actor certainly never got the message
 */
public record MeshProblem(Kind kind, Fault fault, String reason, String trace, boolean delivered) {
    // However much an exception says, its report must fit in a frame.
    private static final int REASON_CHARACTERS = 2_000;
    private static final int TRACE_CHARACTERS = 16_000;

    public static final MeshProblem DRAINING = of(Kind.PEER_LOST, "its process is shutting down");

    /** What has failed for good. */
    public enum Fault {
        NONE,
        ACTOR,
        PROCESS
    }

    public MeshProblem {
        reason = shorten(reason, REASON_CHARACTERS);
        trace = shorten(trace, TRACE_CHARACTERS);
    }

    public static MeshProblem of(Kind kind, String reason) {
        return new MeshProblem(kind, Fault.NONE, reason, "", true);
    }

    public static MeshProblem of(ViceroyException failure) {
        return of(failure.kind(), failure.reason());
    }

    public static MeshProblem thrown(Throwable failure) {
        StringWriter trace = new StringWriter();
        failure.printStackTrace(new PrintWriter(trace));
        return new MeshProblem(Kind.PEER_LOST, Fault.ACTOR, "the actor threw " + failure, trace.toString(), true);
    }

    public static MeshProblem death(String reason) {
        return new MeshProblem(Kind.PEER_LOST, Fault.PROCESS, reason, "", true);
    }

    public MeshProblem undelivered() {
        return new MeshProblem(kind, fault, reason, trace, false);
    }

    public String about(String mesh, int rank) {
        return Printable.of("rank %d of %s: %s".formatted(rank, mesh, reason));
    }

    private static String shorten(String text, int characters) {
        // By way of bytes, since CBOR refuses half of a surrogate pair.
        String start = text.length() <= characters ? text : text.substring(0, characters - 3) + "...";
        return new String(start.getBytes(UTF_8), UTF_8);
    }

    /** Returns whether an actor may still run, if this is the answer to an order to stop. */
    public boolean leavesActorRunning() {
        return fault == Fault.NONE && kind != Kind.CLOSED;
    }
}
