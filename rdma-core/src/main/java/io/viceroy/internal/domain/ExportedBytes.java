package io.viceroy.internal.domain;

import io.viceroy.internal.memory.region.Region;
import io.viceroy.wire.Access;
import java.util.UUID;
import java.util.function.LongPredicate;

/**
 * What the keys to an export open. The export holds a use of the region until they have been revoked.
 *
 * @param notifier takes a notification's tag, or returns false with no effect
 */
public record ExportedBytes(
        UUID export, Region region, long offset, long length, Access access, LongPredicate notifier) {}
