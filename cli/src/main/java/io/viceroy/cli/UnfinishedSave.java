package io.viceroy.cli;

import java.io.IOException;

/** Says that a model's files are sound, but that their writer has not finished. */
final class UnfinishedSave extends IOException {
    private static final long serialVersionUID = 1;

    UnfinishedSave(String message) {
        super(message);
    }
}
