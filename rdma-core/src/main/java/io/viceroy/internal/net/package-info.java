/** The one port that a node listens on. Not API. */
@NullMarked
package io.viceroy.internal.net;

import org.jspecify.annotations.NullMarked;
