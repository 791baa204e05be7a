package io.viceroy.fuzz;

import java.io.IOException;
import java.util.List;

/** One kind of parser, with what must hold for any input. */
public interface Parser {
    /** Returns valid inputs to start from. */
    List<byte[]> seeds() throws IOException;

    /**
     * Parses the input, and returns whether it was accepted. It throws if a refusal is not the documented one, or if
     * what was accepted is unsound.
     */
    boolean accepts(byte[] input) throws IOException;

    /** Is cheaper than AssertJ, and keeps that out of the fuzzer's way. */
    static void check(boolean holds, String claim) {
        if (!holds) {
            throw new AssertionError("it is not true that " + claim);
        }
    }
}
