/** Tensors in safetensors and NumPy files. */
@NullMarked
package io.viceroy.file;

import org.jspecify.annotations.NullMarked;
