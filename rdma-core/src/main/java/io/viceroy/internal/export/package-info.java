/** The owner's side: what is exported, who holds it, and how it is taken back. Not API. */
@NullMarked
package io.viceroy.internal.export;

import org.jspecify.annotations.NullMarked;
