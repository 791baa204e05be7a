package io.viceroy.testing;

import static org.junit.platform.engine.discovery.DiscoverySelectors.selectClass;

import java.util.List;
import java.util.stream.Stream;
import org.junit.platform.engine.TestExecutionResult;
import org.junit.platform.launcher.TestExecutionListener;
import org.junit.platform.launcher.TestIdentifier;
import org.junit.platform.launcher.core.LauncherDiscoveryRequestBuilder;
import org.junit.platform.launcher.core.LauncherFactory;

/**
 * Runs JUnit classes in a guest or another JVM. It exits with 0 only if each has tests and all of them pass, so a skip is
 * a failure. Name such a class {@code ...Cases}, so that Surefire does not run it too.
 */
public final class GuestTests implements TestExecutionListener {
    public static final List<String> QUICK_START = List.of("-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC");

    private int passed;
    private int notPassed;
    private long startNanos;

    private GuestTests() {}

    public static Command command(Class<?>... cases) {
        return Command.java(
                Stream.concat(Command.JVM_FLAGS.stream(), QUICK_START.stream()).toList(),
                GuestTests.class,
                Stream.of(cases).map(Class::getName).toArray(String[]::new));
    }

    public static void main(String[] classNames) {
        boolean good = true;
        for (String className : classNames) {
            good &= passes(className);
        }
        System.exit(good ? 0 : 1);
    }

    public static boolean passes(String className) {
        GuestTests results = new GuestTests();
        LauncherFactory.create()
                .execute(
                        LauncherDiscoveryRequestBuilder.request()
                                .selectors(selectClass(initialised(className)))
                                .configurationParameter("junit.jupiter.extensions.autodetection.enabled", "true")
                                .configurationParameter("junit.jupiter.execution.timeout.default", "4m")
                                .configurationParameter("jqwik.database", "")
                                .build(),
                        results);
        System.out.printf("%s: %d passed, %d did not%n", className, results.passed, results.notPassed);
        return results.passed > 0 && results.notPassed == 0;
    }

    private static Class<?> initialised(String className) {
        try {
            return Class.forName(className);
        } catch (ClassNotFoundException e) {
            throw new IllegalArgumentException(e);
        }
    }

    @Override
    public void executionStarted(TestIdentifier test) {
        startNanos = System.nanoTime();
    }

    @Override
    public void executionSkipped(TestIdentifier test, String reason) {
        notPassed++;
        System.out.printf("  DISABLED %s: %s%n", test.getDisplayName(), reason);
    }

    @Override
    public void executionFinished(TestIdentifier test, TestExecutionResult result) {
        if (result.getStatus() != TestExecutionResult.Status.SUCCESSFUL) {
            notPassed++;
            System.out.printf("  %s %s%n", result.getStatus(), test.getLegacyReportingName());
            result.getThrowable().ifPresent(failure -> failure.printStackTrace(System.out));
        } else if (test.isTest()) {
            passed++;
            System.out.printf(
                    "  ok %s (%.1f s)%n", test.getLegacyReportingName(), (System.nanoTime() - startNanos) / 1e9);
        }
    }
}
