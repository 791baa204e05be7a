/** The transport between processes of one user on one host: the dialer maps the owner's memory and copies. Not API. */
@NullMarked
package io.viceroy.internal.shm;

import org.jspecify.annotations.NullMarked;
