/** The faults that users of RDMA libraries meet, each made to happen to real nodes through the public API. */
@NullMarked
package io.viceroy.scenario;

import org.jspecify.annotations.NullMarked;
