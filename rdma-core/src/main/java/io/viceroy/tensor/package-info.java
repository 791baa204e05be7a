/** Tensors in this process's memory. */
@NullMarked
package io.viceroy.tensor;

import org.jspecify.annotations.NullMarked;
