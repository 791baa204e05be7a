package io.viceroy.cli;

import io.viceroy.Viceroy;
import io.viceroy.internal.text.Address;
import java.io.IOException;
import java.util.concurrent.Callable;
import picocli.CommandLine.ExitCode;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Parameters;

/** A command that dials one owner. */
abstract class ClientCommand implements Callable<Integer> {
    @Parameters(
            index = "0",
            paramLabel = "HOST:PORT",
            description = "The address of the owner: the node that publishes the tensors.")
    @SuppressWarnings("NullAway.Init") // picocli sets it.
    Address owner;

    @Mixin
    NodeOptions options = new NodeOptions();

    abstract void run(Viceroy node) throws IOException, InterruptedException;

    @Override
    public final Integer call() throws IOException, InterruptedException {
        try (Viceroy node = options.builder().start()) {
            run(node);
        }
        return ExitCode.OK;
    }
}
