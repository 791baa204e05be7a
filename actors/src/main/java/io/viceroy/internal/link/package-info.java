/** The control link: who may connect, the greeting, and messages over a socket. Not API. */
@NullMarked
package io.viceroy.internal.link;

import org.jspecify.annotations.NullMarked;
