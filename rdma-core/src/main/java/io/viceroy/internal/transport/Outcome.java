package io.viceroy.internal.transport;

/** How a request ended. */
public enum Outcome {
    /** Its bytes are in place, at the owner if it was a write. */
    DONE,
    /** Its key, bounds or rights were refused, perhaps halfway. The channel may break because of it. */
    REFUSED,
    /** The channel broke, and the request certainly changed nothing at the owner. It is safe to post again. */
    UNSENT,
    /** The channel broke, and a write may have landed or may still land. */
    LOST
}
