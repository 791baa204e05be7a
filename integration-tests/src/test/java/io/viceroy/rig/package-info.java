/** What tests of several processes stand on: child JVMs, signals, and a link that can be made to fail. */
@NullMarked
package io.viceroy.rig;

import org.jspecify.annotations.NullMarked;
