/** What peers say to each other once greeted, as state machines that know nothing of Pekko or sockets. Not API. */
@NullMarked
package io.viceroy.internal.session;

import org.jspecify.annotations.NullMarked;
