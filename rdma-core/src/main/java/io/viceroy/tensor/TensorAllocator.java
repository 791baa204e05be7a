package io.viceroy.tensor;

import io.viceroy.wire.DType;

/**
 * Makes tensors. A node is one.
 * It is called on the thread of whoever reads the file.
 */
public interface TensorAllocator {
    /** Returns a row-major tensor of zeros, which the caller closes. */
    Tensor allocate(DType dtype, long... shape);
}
