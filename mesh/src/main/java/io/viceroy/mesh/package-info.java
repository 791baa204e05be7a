/** Meshes of processes, and of the actors that a controller spawns on them. */
@NullMarked
package io.viceroy.mesh;

import org.jspecify.annotations.NullMarked;
