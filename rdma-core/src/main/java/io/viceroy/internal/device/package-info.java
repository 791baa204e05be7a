/** What a kind of memory implements, and how a node picks one. Not API. */
@NullMarked
package io.viceroy.internal.device;

import org.jspecify.annotations.NullMarked;
