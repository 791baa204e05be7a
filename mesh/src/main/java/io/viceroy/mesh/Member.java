package io.viceroy.mesh;

import io.viceroy.Viceroy;

/** What an actor knows of its place in the mesh in which it was spawned. Thread-safe, and not for users to implement. */
public interface Member {
    MeshShape shape();

    int rank();

    default int coordinate(String dimension) {
        return shape().coordinate(rank(), dimension);
    }

    /** Returns the process's node, which listens. Its actors share it, so each closes only the tensors that it made. */
    Viceroy node();
}
