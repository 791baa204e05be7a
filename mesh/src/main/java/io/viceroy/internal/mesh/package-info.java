/** What runs under a mesh: the messages between its processes, and the controller's side of them. */
@NullMarked
package io.viceroy.internal.mesh;

import org.jspecify.annotations.NullMarked;
