package io.viceroy.cli;

import io.viceroy.Viceroy;
import io.viceroy.internal.mesh.worker.Worker;
import java.io.PrintStream;
import java.util.List;

/** Shows how a worker fares, to its scheduler and on the consoles. Thread-safe. */
final class WorkerReporter implements Worker.Observer {
    private final Service service;

    /** What is written here is not copied: the controller knows who has joined it. */
    private final PrintStream ownErrors = System.err;

    private volatile List<CopiedConsole> consoles = List.of();

    WorkerReporter(Service service) {
        this.service = service;
    }

    /** From now on, this process's output also goes to the worker's controller. */
    void copyOutputTo(Worker worker) {
        CopiedConsole output = new CopiedConsole(System.out, line -> worker.echo(line, false));
        CopiedConsole errors = new CopiedConsole(ownErrors, line -> worker.echo(line, true));
        consoles = List.of(output, errors);
        System.setOut(output.printStream());
        System.setErr(errors.printStream());
    }

    @Override
    public void outputEnds() {
        consoles.forEach(CopiedConsole::copyRest);
    }

    @Override
    public void started(Viceroy node) {
        service.measure(node);
    }

    @Override
    public void ready(boolean isReady) {
        service.setReady(isReady);
    }

    @Override
    public void standingChanged(String standing) {
        ownErrors.println(standing);
    }

    @Override
    public void startsAfresh(String why) {
        ownErrors.println("Starting afresh, as " + why);
    }
}
