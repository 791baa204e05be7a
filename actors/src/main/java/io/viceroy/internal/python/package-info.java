/** What the Python package calls, where the public API would take several crossings or cannot reach Python's memory. */
@NullMarked
package io.viceroy.internal.python;

import org.jspecify.annotations.NullMarked;
