/** The parts of a node, and the actors that run its conversations. Not API. */
@NullMarked
package io.viceroy.internal.node;

import org.jspecify.annotations.NullMarked;
