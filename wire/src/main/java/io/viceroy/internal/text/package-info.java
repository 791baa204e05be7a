/** Text that is safe to show. Not API. */
@NullMarked
package io.viceroy.internal.text;

import org.jspecify.annotations.NullMarked;
