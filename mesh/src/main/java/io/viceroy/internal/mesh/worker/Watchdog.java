package io.viceroy.internal.mesh.worker;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.PrintWriter;
import java.io.Writer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.SecureRandom;
import java.util.Objects;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/**
 * A shell that outlives this process by a moment, kills all that it has started, and removes its temporary folder.
 * Nothing inside a JVM can do that after SIGKILL.
 *
 * <p>Descendants are known by a mark that they inherit: a random, huge value of the limit on file locks, which Linux
 * does not enforce. A process group would not do, as servers start their own. Nor would a variable, as they clear their
 * environment or write their titles over it.
 */
final class Watchdog {
    private static final String MARKED = "marked";

    /** Its input ends when this process does. It goes round again for what was forked as it killed. */
    private static final String SCRIPT = """
            prlimit --pid "$1" --locks="$2": || exit
            echo %s
            exec >/dev/null 2>&1
            folder=
            while read -r name; do folder=$name; done
            for _ in 1 2 3; do
                kill -KILL $(printf '%%s\\n' /proc/[0-9]*/limits | xargs grep -ls "$3" | cut -d/ -f3)
            done
            [ -z "$folder" ] || rm -rf -- "$4/$folder"
            """.formatted(MARKED);

    private static volatile String pipeName = "";

    /** The pipe to the shell, which must stay open. */
    private static volatile PrintWriter input = new PrintWriter(Writer.nullWriter());

    private final Pattern mark;

    private Watchdog(Pattern mark) {
        this.mark = mark;
    }

    static Watchdog start() throws IOException {
        String limit = Long.toString(new SecureRandom().nextLong(1L << 61, 1L << 62));
        String line = "Max file locks  *" + limit + " ";
        String pid = Long.toString(ProcessHandle.current().pid());
        String temporary = System.getProperty("java.io.tmpdir");
        // In a session of its own, a signal to this process's group misses it.
        Process shell = new ProcessBuilder(
                        "setsid", "sh", "-c", SCRIPT, "viceroy-watchdog", pid, limit, line, temporary)
                .redirectErrorStream(true)
                .start();
        try (BufferedReader output = shell.inputReader()) {
            String said = output.readLine();
            if (!MARKED.equals(said)) {
                shell.destroyForcibly();
                throw new IOException(Objects.requireNonNullElse(said, "its watchdog ended at once"));
            }
        }
        pipeName = Files.readSymbolicLink(Path.of("/proc/" + shell.pid() + "/fd/0"))
                .toString();
        input = new PrintWriter(shell.outputWriter(), true);
        return new Watchdog(Pattern.compile(line));
    }

    /** Takes a folder from {@link Files#createTempDirectory}, in the place of the last. Without a shell it does nothing. */
    static void removeAfterExit(Path folder) {
        input.println(folder.getFileName());
    }

    /** Returns what {@code /proc} calls the shell's input, or an empty string if there is no shell. */
    static String pipeName() {
        return pipeName;
    }

    /**
     * Returns what this process has started since it was marked, with all descendants and orphans. Not every child
     * counts: a JVM inherits those of the shell that it replaced, and adopts all orphans if it is a container's init.
     */
    Stream<ProcessHandle> markedProcesses() {
        ProcessHandle self = ProcessHandle.current();
        return ProcessHandle.allProcesses().filter(each -> !each.equals(self) && isMarked(each));
    }

    private boolean isMarked(ProcessHandle process) {
        try {
            return mark.matcher(Files.readString(Path.of("/proc/" + process.pid() + "/limits")))
                    .find();
        } catch (IOException _) {
            // It has ended.
            return false;
        }
    }
}
