/** The control protocol's messages and their codec. Not API. */
@NullMarked
package io.viceroy.internal.protocol;

import org.jspecify.annotations.NullMarked;
