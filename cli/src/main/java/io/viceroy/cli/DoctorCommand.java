package io.viceroy.cli;

import com.fasterxml.jackson.annotation.JsonProperty;
import io.viceroy.internal.node.Checkup;
import io.viceroy.internal.node.Checkup.Verdict;
import io.viceroy.internal.node.NodeConfig;
import io.viceroy.internal.runtime.Settings;
import io.viceroy.internal.session.Visit;
import io.viceroy.internal.text.Address;
import io.viceroy.internal.text.Printable;
import io.viceroy.internal.topology.Sysfs;
import io.viceroy.internal.transport.Finding;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.ExitCode;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

@Command(
        name = "doctor",
        description =
                "Lists the transports that this host can use, and how to enable the others. With an address, also tries each transport and each pair of NICs against that node.",
        footer = "%nExample: viceroy doctor trainer-3:7400 --json")
final class DoctorCommand implements Callable<Integer> {
    record Report(
            @JsonProperty("would_use") List<String> wouldUse,
            List<Finding> host,
            List<Finding> limits,
            List<Finding> topology,
            List<Finding> memory,
            List<Verdict> transports,
            List<PathCheck.Result> paths) {}

    @Parameters(arity = "0..1", paramLabel = "HOST:PORT", description = "The address of any node that listens.")
    @Nullable
    Address peer;

    @Option(names = "--json", description = "Print one JSON object.")
    boolean json;

    @Mixin
    NodeOptions options = new NodeOptions();

    @Override
    public Integer call() throws IOException {
        NodeConfig config = NodeConfig.of(NodeConfig.section(options.overrides()), null);
        List<Verdict> verdicts = Checkup.run(options.overrides());
        Report report = new Report(
                verdicts.stream().filter(Verdict::used).map(Verdict::name).toList(),
                HostFindings.system(),
                HostFindings.limits(Path.of("/proc/self")),
                HostFindings.topology(Sysfs.ofHost()),
                Checkup.memory(options.overrides()),
                verdicts,
                new ArrayList<>());
        if (!json) {
            print(report);
        }
        try {
            if (peer != null) {
                tryPaths(peer, config, report);
                conclude(peer, report);
            }
        } finally {
            if (json) {
                Output.json(report);
            }
        }
        return ExitCode.OK;
    }

    /** Prints the results as they come, since many pairs take minutes. */
    private void tryPaths(Address address, NodeConfig config, Report report) {
        try (Visit visit = new Visit(config.settings(), config.links(), address)) {
            say("%nReads from %s".formatted(address));
            PathCheck check = new PathCheck(options, config.settings(), visit, result -> {
                say((result.problem() ? "!  " : "   ") + Printable.of(result.path() + ": " + result.detail()));
                report.paths().add(result);
            });
            boolean isNamed = !config.settings().transport().equals(Settings.AUTO);
            report.transports().stream()
                    .filter(verdict -> !isNamed || verdict.used())
                    .forEach(check::run);
        }
    }

    private void conclude(Address address, Report report) throws IOException {
        if (report.paths().stream().anyMatch(result -> result.outcome() == PathCheck.Outcome.WRONG_BYTES)) {
            throw new IOException("a path to " + address + " gave wrong bytes");
        }
        String first = report.paths().stream()
                .filter(PathCheck.Result::ok)
                .map(result -> result.path().transport())
                .filter(report.wouldUse()::contains)
                .findFirst()
                .orElseThrow(() -> new IOException("with these settings, no transport reaches " + address));
        long problems =
                report.paths().stream().filter(PathCheck.Result::problem).count();
        say("%nTransfers would go by %s. The paths have %s.".formatted(first, Output.count(problems, "problem")));
    }

    private void say(String line) {
        if (!json) {
            System.out.println(line);
        }
    }

    private static void print(Report report) {
        section("Host", report.host());
        section("Limits", report.limits());
        section("Topology", report.topology());
        section("Memory", report.memory());
        for (Verdict verdict : report.transports()) {
            String state =
                    verdict.used() ? "would be used" : verdict.usable() ? "works, but is not used" : "cannot be used";
            section(
                    "%s %s: %s".formatted(verdict.name(), state, verdict.reason()),
                    Stream.of(
                                    verdict.findings().stream(),
                                    verdict.domains().stream().map(domain -> Finding.fact("opens", domain)),
                                    Stream.of(Finding.fact("its bytes", verdict.protection())))
                            .flatMap(findings -> findings)
                            .toList());
        }
        System.out.println(
                report.wouldUse().isEmpty()
                        ? "A node would not start with these settings."
                        : "A node would use the first of these that reaches a peer: "
                                + String.join(", ", report.wouldUse()));
    }

    private static void section(String title, List<Finding> findings) {
        System.out.println(Printable.of(title));
        Output.table(findings.stream()
                .map(finding -> List.of(finding.ok() ? "" : "!", finding.subject(), finding.detail()))
                .toList());
        System.out.println();
    }
}
