/**
 * Deltas: what has changed from one version of a set to the next, chunk by chunk. A publisher makes them and a relay passes
 * them on, each in a log that readers fetch one-sidedly.
 *
 * <p>A reader trusts nothing in a log but a checksum, which ties a chunk's new bytes to their run, version, tensor and box.
 * So a log needs no stamp and no pin, and may be overwritten under its readers.
 */
@NullMarked
package io.viceroy.internal.delta;

import org.jspecify.annotations.NullMarked;
