/** What every part of a node shares: settings, counters, threads and deadlines. Not API. */
@NullMarked
package io.viceroy.internal.runtime;

import org.jspecify.annotations.NullMarked;
