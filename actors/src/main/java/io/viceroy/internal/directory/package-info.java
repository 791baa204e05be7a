/** The actor that knows who holds which version and tells readers whom to read from, and its clients. Not API. */
@NullMarked
package io.viceroy.internal.directory;

import org.jspecify.annotations.NullMarked;
