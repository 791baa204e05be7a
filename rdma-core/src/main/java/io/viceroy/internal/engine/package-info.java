/** Moves bytes over any transport: routing, windows, fairness, deadlines, retries and fencing. Not API. */
@NullMarked
package io.viceroy.internal.engine;

import org.jspecify.annotations.NullMarked;
