/** Queues log records for a host process that is not written in Java. Not API. */
@NullMarked
package io.viceroy.internal.logging;

import org.jspecify.annotations.NullMarked;
