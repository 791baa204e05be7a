/** The viceroy command. Not API. */
@NullMarked
package io.viceroy.cli;

import org.jspecify.annotations.NullMarked;
