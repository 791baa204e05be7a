package io.viceroy.internal.engine;

import jdk.jfr.Category;
import jdk.jfr.DataAmount;
import jdk.jfr.Description;
import jdk.jfr.Event;
import jdk.jfr.Label;
import jdk.jfr.Name;
import jdk.jfr.Timespan;
import org.jspecify.annotations.Nullable;

/** What Flight Recorder shows of a {@link TransferTrace.Report}. The manual names the fields. */
@Name("io.viceroy.Transfer")
@Label("Slow or Failed Transfer")
@Category("Viceroy")
final class TransferEvent extends Event {
    @Label("Operation")
    final String operation;

    @Label("Peer")
    final String peer;

    @Label("Tensor")
    final String tensor;

    @Label("Transport")
    final String transport;

    @Label("Path")
    @Description("The device, and why this transport was chosen")
    final String path;

    @Label("Size")
    @DataAmount
    final long bytes;

    @Label("Elapsed")
    @Timespan
    final long elapsed;

    @Label("Failure")
    final @Nullable String failure;

    private TransferEvent(TransferTrace.Report report) {
        operation = report.operation();
        peer = report.peer();
        tensor = report.tensor();
        transport = report.transport();
        path = report.path();
        bytes = report.bytes();
        elapsed = report.nanos();
        failure = report.failure();
    }

    static void record(TransferTrace.Report report) {
        new TransferEvent(report).commit();
    }
}
