/** Ships the controller's class path to workers that lack it. */
@NullMarked
package io.viceroy.internal.mesh.classes;

import org.jspecify.annotations.NullMarked;
