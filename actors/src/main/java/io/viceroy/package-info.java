/** The entry point: {@link io.viceroy.Viceroy} for services, and {@link io.viceroy.RdmaManager} for actors. */
@NullMarked
package io.viceroy;

import org.jspecify.annotations.NullMarked;
