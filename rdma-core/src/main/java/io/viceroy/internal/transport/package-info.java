/** What a transport implements. Not API. */
@NullMarked
package io.viceroy.internal.transport;

import org.jspecify.annotations.NullMarked;
