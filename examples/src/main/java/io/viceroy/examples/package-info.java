/** Short programs to copy. bin/example runs them. */
@NullMarked
package io.viceroy.examples;

import org.jspecify.annotations.NullMarked;
