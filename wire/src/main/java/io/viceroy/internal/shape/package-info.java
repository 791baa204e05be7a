/** Work on the shapes of local and remote tensors alike. Not API. */
@NullMarked
package io.viceroy.internal.shape;

import org.jspecify.annotations.NullMarked;
