package io.viceroy.mesh;

import io.viceroy.Viceroy;

/** What an actor knows of its place in the mesh in which it was spawned. Thread-safe, and not for users to implement. */
public interface Member {
    /** Returns the shape of the mesh on which this actor was spawned. */
    MeshShape shape();

    /** Returns this actor's place in that mesh, from zero. */
    int rank();

    /** Returns this actor's position along one dimension of that mesh. */
    default int coordinate(String dimension) {
        return shape().coordinate(rank(), dimension);
    }

    /** Returns the process's node, which listens. Its actors share it, so each closes only the tensors that it made. */
    Viceroy node();
}
