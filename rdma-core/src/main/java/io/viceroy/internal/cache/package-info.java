/** Registrations of local memory, kept for the next transfer. None of them backs a key that leaves the process. */
@NullMarked
package io.viceroy.internal.cache;

import org.jspecify.annotations.NullMarked;
