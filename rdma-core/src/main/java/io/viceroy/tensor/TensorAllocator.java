package io.viceroy.tensor;

import io.viceroy.wire.DType;

/** Makes tensors. A node is one. */
public interface TensorAllocator {
    /** Returns a row-major tensor of zeros, which the caller closes. */
    Tensor allocate(DType dtype, long... shape);
}
