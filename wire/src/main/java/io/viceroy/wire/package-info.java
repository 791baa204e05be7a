/** The immutable values that pass between nodes: handles, their layouts and rights, and errors. */
@NullMarked
package io.viceroy.wire;

import org.jspecify.annotations.NullMarked;
