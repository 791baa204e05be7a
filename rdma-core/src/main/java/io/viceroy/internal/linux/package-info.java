/** Calls into Linux and its C library, and the base of every other native binding. Not API. */
@NullMarked
package io.viceroy.internal.linux;

import org.jspecify.annotations.NullMarked;
