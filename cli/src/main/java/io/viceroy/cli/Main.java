package io.viceroy.cli;

import io.viceroy.internal.memory.number.Cast;
import io.viceroy.internal.text.Address;
import io.viceroy.internal.text.Printable;
import io.viceroy.tensor.Device;
import io.viceroy.wire.DType;
import io.viceroy.wire.ViceroyException;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.function.Function;
import picocli.CommandLine;
import picocli.CommandLine.Command;
import picocli.CommandLine.ExitCode;
import picocli.CommandLine.ITypeConverter;
import picocli.CommandLine.Option;
import picocli.CommandLine.ParameterException;
import picocli.CommandLine.ScopeType;
import picocli.CommandLine.TypeConversionException;
import picocli.CommandLine.UnmatchedArgumentException;

/** The entry point. It exits with 0 on success, 1 on failure with a one-line cause, and 2 on wrong usage. */
@Command(
        name = "viceroy",
        description = "Publishes tensors, and moves them between processes and hosts.",
        synopsisSubcommandLabel = "COMMAND",
        versionProvider = Version.class,
        footer = {
            "%nExamples:",
            "  viceroy demo",
            "  viceroy serve my-model/",
            "  viceroy get 127.0.0.1:7400 -o copy.safetensors",
            "%n'viceroy COMMAND --help' shows a command's options."
        })
public final class Main {
    private static final List<Class<?>> COMMANDS = List.of(
            DemoCommand.class,
            ServeCommand.class,
            ListCommand.class,
            GetCommand.class,
            FollowCommand.class,
            PutCommand.class,
            StatsCommand.class,
            DoctorCommand.class,
            BenchCommand.class,
            WorkerCommand.class);

    @Option(
            names = {"-h", "--help"},
            usageHelp = true,
            scope = ScopeType.INHERIT,
            description = "Show this help.")
    boolean help;

    @Option(
            names = {"-V", "--version"},
            versionHelp = true,
            description = "Show the version.")
    boolean version;

    private Main() {}

    public static void main(String[] arguments) {
        System.getProperties().putIfAbsent("org.slf4j.simpleLogger.defaultLogLevel", "warn");
        System.exit(run(arguments));
    }

    /** Returns the exit status. Python calls this for a worker, as it ends its process by itself. */
    public static int run(String[] arguments) {
        int status;
        try {
            status = execute(arguments);
        } catch (OutOfMemoryError e) {
            status = fail(new IOException(
                    "out of memory (%s), with a Java heap of %s: VICEROY_JAVA_OPTS=-Xmx... sets its size"
                            .formatted(
                                    e.getMessage(),
                                    new Size(Runtime.getRuntime().maxMemory()))));
        }
        if (status == ExitCode.OK && System.out.checkError()) {
            status = fail(new IOException(Output.UNWRITABLE));
        }
        return status;
    }

    /** Does to a worker what SIGTERM does, in a process whose signals are Python's. */
    public static void stopWorker() {
        WorkerCommand.STOP.complete(null);
    }

    private static int execute(String[] arguments) {
        CommandLine line = new CommandLine(new Main());
        commandsFor(arguments).forEach(line::addSubcommand);
        return line.setExpandAtFiles(false)
                .setCaseInsensitiveEnumValuesAllowed(true)
                .setUsageHelpWidth(100)
                .registerConverter(Address.class, converter(Address::parse))
                .registerConverter(Duration.class, converter(Durations::parse))
                .registerConverter(Device.class, converter(Device::of))
                .registerConverter(DType.class, converter(Cast::parseTarget))
                .registerConverter(Path.class, converter(Main::path))
                .registerConverter(Size.class, converter(Size::parse))
                .setParameterExceptionHandler((wrong, _) -> wrongUsage(wrong))
                .setExecutionExceptionHandler((failure, _, _) -> fail(failure))
                .execute(arguments);
    }

    /** picocli is slow to look into a command's class, so it gets them all only if the arguments begin with none. */
    private static List<Class<?>> commandsFor(String[] arguments) {
        for (Class<?> command : COMMANDS) {
            if (arguments.length > 0
                    && command.getAnnotation(Command.class).name().equals(arguments[0])) {
                return List.of(command);
            }
        }
        return COMMANDS;
    }

    /** Prints the cause of a failure, and returns the exit status for it. */
    static int fail(Throwable failure) {
        boolean worded = failure instanceof ViceroyException || failure instanceof IOException;
        System.err.println(
                "viceroy: " + Printable.of(worded ? String.valueOf(failure.getMessage()) : failure.toString()));
        return ExitCode.SOFTWARE;
    }

    private static int wrongUsage(ParameterException wrong) {
        CommandLine command = wrong.getCommandLine();
        System.err.println("viceroy: " + Printable.of(String.valueOf(wrong.getMessage())));
        if (command.getParent() != null) {
            System.err.println("Try '" + command.getCommandSpec().qualifiedName() + " --help'.");
        } else if (!UnmatchedArgumentException.printSuggestions(wrong, System.err)) {
            command.usage(System.err);
        }
        return ExitCode.USAGE;
    }

    private static Path path(String text) {
        // Java would take it for the current folder, and it is usually a shell variable that was not set.
        if (text.isEmpty()) {
            throw new IllegalArgumentException("the file's name is empty");
        }
        return Path.of(text);
    }

    private static <T> ITypeConverter<T> converter(Function<String, T> parser) {
        return text -> {
            try {
                return parser.apply(text);
            } catch (IllegalArgumentException | ViceroyException e) {
                throw new TypeConversionException(e.getMessage());
            }
        };
    }
}
