package io.viceroy.internal.protocol;

import java.util.UUID;

/**
 * Names the bytes of one version, so that whatever is held under one id belongs together.
 *
 * @param run the exclusive or of the ids of the publishers' sets whose parts pair under this number
 * @param blockBytes the size of the blocks by which relays of this version count their fill marks
 */
public record VersionId(UUID run, long number, int blockBytes) {
    public VersionId {
        Checks.range("number", number, 0, Long.MAX_VALUE);
        Checks.range("blockBytes", blockBytes, 1, Integer.MAX_VALUE);
    }
}
