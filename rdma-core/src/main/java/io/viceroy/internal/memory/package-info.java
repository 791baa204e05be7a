/** Memory and its use counts. Not API. */
@NullMarked
package io.viceroy.internal.memory;

import org.jspecify.annotations.NullMarked;
