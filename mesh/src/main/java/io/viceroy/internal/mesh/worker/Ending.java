package io.viceroy.internal.mesh.worker;

/** Why a worker's term with a controller has ended. */
enum Ending {
    RELEASED("the controller has released this worker"),
    GIVEN_UP("the controller has given this worker up"),
    DECLARED_DEAD("the controller has declared this worker dead"),
    UNREACHABLE("the controller cannot be reached"),
    SHUT_DOWN("its actor system was shut down"),
    INBOX_FAILED("its inbox has failed");

    final String words;

    Ending(String words) {
        this.words = words;
    }
}
