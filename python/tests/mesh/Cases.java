import static java.nio.charset.StandardCharsets.UTF_8;

import io.viceroy.mesh.ActorMesh;
import io.viceroy.mesh.Controller;
import io.viceroy.mesh.MemberFailure;
import io.viceroy.mesh.MeshShape;
import io.viceroy.mesh.ProcessMesh;
import io.viceroy.tensor.Tensor;
import io.viceroy.wire.DType;
import io.viceroy.wire.RemoteTensor;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.io.BufferedReader;
import java.io.ByteArrayOutputStream;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.lang.reflect.InvocationTargetException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import org.apache.pekko.Done;
import org.apache.pekko.actor.typed.ActorRef;
import org.apache.pekko.pattern.StatusReply;

/** A controller that runs each case that is named on its input. The cases share two Python processes. */
public final class Cases {
    /** Needs PyTorch. */
    @interface Lab {}

    enum Mood {
        CALM
    }

    record Greeting(String firstWords) {}

    record Evaluate(String code, ActorRef<Object> result) {}

    record Count(String code, ActorRef<Integer> result) {}

    record Point(double xValue, List<String> tags) {}

    record Locate(String code, ActorRef<Optional<Point>> result) {}

    record Attempt(String code, ActorRef<StatusReply<Long>> result) {}

    record Everything(
            boolean isOn,
            long big,
            float ratio,
            double nan,
            String text,
            Mood mood,
            Duration pause,
            List<Point> points,
            Map<String, RemoteTensor> handles,
            Optional<String> nothing) {}

    record Echo(Everything value, ActorRef<Everything> result) {}

    record DescribeTypes(
            boolean isOn,
            int count,
            long big,
            float ratio,
            String text,
            byte[] raw,
            int[] ids,
            Point point,
            RemoteTensor handle,
            String nothing,
            ActorRef<Map<String, String>> types) {}

    record TakeNote(Object noteText) {}

    record Variables(ActorRef<Map<String, String>> variables) {}

    record Publish(RemoteTensor source, ActorRef<RemoteTensor> doubled) {}

    record Total(RemoteTensor source, ActorRef<Double> total) {}

    record Stumble(ActorRef<Done> done) {}

    record StartChild(ActorRef<Long> pid) {}

    record ForkChild(ActorRef<Long> pid) {}

    record TerminateFork(ActorRef<Boolean> terminated) {}

    record LeaveTraces(String folder, ActorRef<Done> done) {}

    record Missing(ActorRef<Done> done) {}

    record Unheard() {}

    record Joins(boolean joins) {}

    record Join(ActorRef<Done> done) {}

    record Reduce(ActorRef<Integer> total) {}

    private static final Duration PATIENCE = Duration.ofMinutes(5);
    private static final MeshShape ONE = MeshShape.of("hosts", 1);

    private final Controller controller = Controller.builder()
            .set("timeout", PATIENCE)
            .set("mesh.start-timeout", PATIENCE)
            .set("mesh.detection-time", "1m")
            .start();
    private final List<ActorMesh<?>> spawned = new ArrayList<>();
    private final Path python;
    private final ProcessMesh processes;
    private final RemoteTensor numbers;

    private Cases(Path python) {
        this.python = python;
        processes = controller.forkPython(
                MeshShape.of("hosts", 1).by("gpus", 2), python, rank -> Map.of("SEAT", "s" + rank));
        Tensor tensor = controller.node().allocate(DType.F64, 3);
        tensor.copyFrom(new double[] {1, 2, 3});
        numbers = controller.node().export(tensor).handle();
    }

    public static void main(String[] arguments) throws Exception {
        Cases cases = new Cases(Path.of(arguments[0]));
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        for (String name = input.readLine(); name != null; name = input.readLine()) {
            String verdict = "PASSED";
            try {
                Cases.class.getMethod(name).invoke(cases);
            } catch (InvocationTargetException e) {
                e.getCause().printStackTrace(System.out);
                verdict = "FAILED";
            }
            cases.spawned.forEach(ActorMesh::stop);
            cases.spawned.clear();
            System.out.println(verdict);
        }
        cases.controller.close();
    }

    public void anActorKnowsItsPlaceAndKeepsItsThread() {
        ActorMesh<Record> puppets = spawn(processes, "puppets:Puppet", new Greeting("hello"));

        equal(List.of(0, 1), evaluate(puppets, "self.member.rank"));
        equal(
                List.of("{'hosts': 1, 'gpus': 2} {'hosts': 0, 'gpus': 1}"),
                evaluate(puppets.member(1), "f'{self.member.shape} {self.member.coordinates}'"));
        equal(List.of("s0", "s1"), evaluate(puppets, "os.environ['SEAT']"));
        equal(List.of(0, 2), evaluate(puppets, "_local.value + _context.get()"));
        equal(List.of("", ""), evaluate(puppets, "sys.stdin.read()"));
        puppets.broadcast(new TakeNote("again"));
        equal(List.of("hello", "again"), puppets.<Object>choose(result -> new Evaluate("self.notes", result)));
        equal(
                3,
                puppets.<Integer>stream(result -> new Count("self.member.rank + 1", result))
                        .mapToInt(ActorMesh.Reply::value)
                        .sum());
    }

    public void valuesArriveAsPlainPythonAndComeBackTyped() {
        ActorMesh<Record> puppet = puppets(processes.member(0));
        Point point = new Point(0.1, List.of("a"));
        Everything sent = new Everything(
                true,
                Long.MIN_VALUE,
                0.1f,
                Double.NaN,
                "größe \0 😀",
                Mood.CALM,
                Duration.ofMillis(1500),
                List.of(point),
                Map.of("someKey", numbers.slice("1:")),
                Optional.empty());

        equal(sent, puppet.<Everything>callOne(result -> new Echo(sent, result)));
        equal(
                Map.of(
                        "is_on",
                        "bool",
                        "count",
                        "int",
                        "big",
                        "int",
                        "ratio",
                        "float",
                        "text",
                        "str",
                        "raw",
                        "bytes",
                        "ids",
                        "list",
                        "point",
                        "dict",
                        "handle",
                        "Handle",
                        "nothing",
                        "NoneType"),
                puppet.<Map<String, String>>callOne(types ->
                        new DescribeTypes(true, 1, 2, 3, "", new byte[1], new int[2], point, numbers, null, types)));
        equal(Optional.of(point), puppet.<Optional<Point>>callOne(result -> new Locate("Point(0.1, ('a',))", result)));
        equal(Optional.empty(), puppet.<Optional<Point>>callOne(result -> new Locate("None", result)));
        equal(
                List.of(Arrays.asList(1.5, true, 1L << 40, null)),
                evaluate(puppet, "(numpy.float32(1.5), numpy.bool_(1), 2**40, None)"));
        equal(new byte[] {0, -1}, evaluate(puppet, "b'\\0\\xff'").getFirst());
    }

    public void handlesPassBothWaysAndEndWithTheirActor() {
        ActorMesh<Record> puppet = puppets(processes.member(1));
        RemoteTensor first = puppet.callOne(doubled -> new Publish(numbers, doubled));
        double[] read = new double[3];
        controller.node().read(first).copyTo(read);
        equal(new double[] {2, 4, 6}, read);
        equal(12.0, puppet.<Double>callOne(total -> new Total(first, total)));

        fails(Kind.PEER_LOST, "ValueError", () -> puppet.call(Stumble::new));
        puppet.respawn(0);

        fails(Kind.STALE_HANDLE, "", () -> controller.node().read(first));
        RemoteTensor second = puppet.callOne(doubled -> new Publish(numbers, doubled));
        equal(12.0, puppet.<Double>callOne(total -> new Total(second, total)));
    }

    public void anExceptionFailsTheMemberWithItsTraceback() throws InterruptedException {
        ActorMesh<Record> puppets = puppets(processes);
        BlockingQueue<MemberFailure> failures = failuresOf(puppets);
        long child = puppets.member(1).callOne(StartChild::new);

        ViceroyException thrown = fails(
                Kind.PEER_LOST, "rank 1 of puppets", () -> puppets.member(1).call(Stumble::new));

        MemberFailure failure = next(failures);
        equal("the actor threw ValueError: größe 😀 \\udcff", failure.reason());
        equal(false, failure.processDied());
        String traceback = thrown.getCause().getCause().getMessage();
        equal(
                true,
                traceback.matches(
                        "(?s)Traceback .most recent call last.:\n  File \"\\S*puppets.py\", line \\d+, in stumble.*in deep_inside.*"));
        equal(
                false,
                ProcessHandle.of(child).flatMap(each -> each.info().command()).isPresent());
        puppets.respawn(1);
        equal(List.of(0, 1), evaluate(puppets, "self.member.rank"));
    }

    public void aStatusReplyCarriesTheExceptionAndSparesTheActor() {
        ActorMesh<Record> puppet = puppets(processes.member(0));

        StatusReply<Long> failed = puppet.callOne(result -> new Attempt("1 // 0", result));

        equal(true, failed.getError().getMessage().matches("(?s)Traceback.*ZeroDivisionError.*"));
        equal(StatusReply.success(7L), puppet.<StatusReply<Long>>callOne(result -> new Attempt("7", result)));
    }

    public void aCallThatDoesNotFitFailsAlone() throws InterruptedException {
        ActorMesh<Record> puppet = puppets(processes.member(0));

        fails(Kind.MISUSE, "there is no method Puppet.missing", () -> puppet.call(Missing::new));
        record Echo(int surplus, ActorRef<Done> done) {}
        fails(
                Kind.MISUSE,
                "Puppet.echo() does not take this message",
                () -> puppet.<Done>call(done -> new Echo(1, done)));
        for (String unfit : List.of("None", "'7'", "1.5", "2**40", "[1]")) {
            fails(
                    Kind.MISUSE,
                    "rank 0 of puppets: the result of count() is no",
                    () -> puppet.<Integer>call(result -> new Count(unfit, result)));
        }
        fails(Kind.MISUSE, "tags", () -> puppet.<Optional<Point>>call(result -> new Locate("{'x_value': 1}", result)));
        fails(Kind.MISUSE, "export it, and return the handle", () -> evaluate(puppet, "numpy.zeros(3)"));
        for (String unfit : List.of("object()", "Point", "{1: 2}", "2**64", "'\\udcff'", "(l := [], l.append(l))")) {
            fails(Kind.MISUSE, "the result of Puppet.evaluate() cannot be sent", () -> evaluate(puppet, unfit));
        }
        fails(Kind.OUT_OF_RESOURCES, "export it as a tensor", () -> evaluate(puppet, "bytes(300_000)"));
        fails(Kind.MISUSE, "exactly one ActorRef", () -> puppet.call(_ -> new Unheard()));
        fails(Kind.MISUSE, "Python cannot use an ActorMesh", () -> puppet.broadcast(new TakeNote(puppet)));
        fails(
                Kind.MISUSE,
                "ActorRef",
                () -> puppet.broadcast(new TakeNote(controller.system().deadLetters())));
        equal(List.of(List.of("none")), evaluate(puppet, "self.notes"));

        BlockingQueue<MemberFailure> failures = failuresOf(puppet);
        puppet.broadcast(new Unheard());
        equal(
                "the actor threw TypeError: there is no method Puppet.unheard",
                next(failures).reason());
    }

    public void aClassThatCannotBeMadeFailsTheSpawnAndLeavesNothing() {
        ProcessMesh one = processes.member(0);

        fails(Kind.MISUSE, "'module:Class'", () -> one.spawnPython("bad", "puppets.Puppet"));
        fails(Kind.MISUSE, "the module absent.inner is not in", () -> one.spawnPython("bad", "absent.inner:Puppet"));
        fails(Kind.MISUSE, "has no class Absent", () -> one.spawnPython("bad", "puppets:Absent"));
        fails(Kind.MISUSE, "'joins'", () -> one.spawnPython("bad", "puppets:Puppet", new Joins(true)));
        fails(Kind.PEER_LOST, "SystemExit: no such luck", () -> one.spawnPython("bad", "puppets:Unborn"));
        fails(Kind.PEER_LOST, "no-such-python", () -> controller.forkPython(ONE, Path.of("no-such-python")));

        RemoteTensor doubled = puppets(one).callOne(handle -> new Publish(numbers, handle));
        equal("doubled", doubled.name());
    }

    public void allRanksShareANewPortAfterARespawn() throws InterruptedException {
        ActorMesh<Record> puppets = puppets(processes);
        BlockingQueue<MemberFailure> failures = failuresOf(puppets);
        String first = checkVariables(puppets);
        equal("1", puppets(processes.member(1)).callOne(Variables::new).get("WORLD_SIZE"));
        equal(first, checkVariables(puppets));

        kill(puppets.member(0));
        equal("its process exited with status 137", next(failures).reason());
        puppets.respawn(0);

        equal(false, first.equals(checkVariables(puppets)));
        equal(List.of("s0", "s1"), evaluate(puppets, "os.environ['SEAT']"));
    }

    public void aForkedChildEndsWithItsKilledWorker() throws InterruptedException {
        ActorMesh<Record> puppet = controller.forkPython(ONE, python).spawnPython("puppets", "puppets:Puppet");
        ProcessHandle child = ProcessHandle.of(puppet.callOne(ForkChild::new)).orElseThrow();

        kill(puppet);

        long deadline = System.nanoTime() + PATIENCE.toNanos();
        // An orphan stays a zombie where nobody reaps it, and then has no command.
        while (child.info().command().isPresent()) {
            equal(true, System.nanoTime() - deadline < 0);
            Thread.sleep(10);
        }
    }

    public void aForkedProcessEndsAsAPythonProgramDoes() throws Exception {
        ProcessMesh own = controller.forkPython(ONE, python);
        Path folder = leaveTraces(own.spawnPython("puppets", "puppets:Puppet"));

        own.stop();

        checkTraces(folder);
    }

    public void anAttachedWorkerServesOneControllerAfterAnotherUntilSigterm() throws Exception {
        Process worker = worker("--listen", "127.0.0.1:0").start();
        try {
            List<String> address = List.of(worker.inputReader().readLine().substring("ready ".length()));
            ProcessMesh first = controller.attach(ONE, address);
            equal(true, first.<Record>spawnPython("puppets", "puppets:Puppet").callOne(TerminateFork::new));
            first.stop();
            ActorMesh<Record> puppet = controller.attach(ONE, address).spawnPython("puppets", "puppets:Puppet");
            Path folder = leaveTraces(puppet);

            worker.toHandle().destroy();

            equal(true, worker.waitFor(PATIENCE));
            equal(0, worker.exitValue());
            checkTraces(folder);
        } finally {
            worker.destroyForcibly();
        }
    }

    public void workersThatJoinPrintHereAndLearnThatTheirMeshHasGrown() throws Exception {
        List<Process> workers = new ArrayList<>();
        PrintStream console = System.err;
        ByteArrayOutputStream printed = new ByteArrayOutputStream();
        try {
            for (String rank : List.of("0", "1")) {
                ProcessBuilder worker = worker("--join", controller.address());
                worker.environment().putAll(Map.of("RANK", rank, "TORCHELASTIC_USE_AGENT_STORE", "True"));
                workers.add(worker.start());
            }
            ProcessMesh one = controller.accept(ONE);
            ActorMesh<Record> few = one.spawnPython("puppets", "puppets:Puppet");
            ProcessMesh two = one.resize(MeshShape.of("hosts", 2));
            ActorMesh<Record> puppets = few.resize(two);
            checkVariables(puppets);

            System.setErr(new PrintStream(printed, true, UTF_8));
            String code = "print('größe', self.member.rank, end='', file=sys.stderr) or 'TORCHELASTIC_USE_AGENT_STORE' in os.environ";
            equal(List.of(false, false), evaluate(puppets, code));
            two.stop();

            equal(true, printed.toString(UTF_8).lines().anyMatch(line -> line.matches("\\[rank 1.*] größe 1")));
            for (Process worker : workers) {
                equal(true, worker.waitFor(PATIENCE));
                equal(0, worker.exitValue());
            }
        } finally {
            System.setErr(console);
            workers.forEach(Process::destroyForcibly);
        }
    }

    @Lab
    public void ranksThatFailTogetherFormTheirGroupAgain() throws InterruptedException {
        ActorMesh<Record> ranks = spawn(processes, "puppets:Rank", new Joins(true));
        equal(List.of(3, 3), ranks.call(Reduce::new).values());

        for (int victim : new int[] {1, 0}) {
            ActorMesh<Record> broken = ranks;
            BlockingQueue<MemberFailure> failures = failuresOf(broken);
            kill(broken.member(victim));
            equal(victim, next(failures).rank());
            if (victim == 1) {
                // Its constructor would wait for the survivor, while calls piled up for it alone.
                fails(Kind.MISUSE, "restart()", () -> broken.respawn(victim));
                fails(Kind.PEER_LOST, "the actor threw", () -> broken.member(0).call(Reduce::new));
            }

            ranks = broken.restart();

            equal(List.of(3, 3), ranks.call(Reduce::new).values());
        }
    }

    @Lab
    public void aSurvivorJoinsARespawnedRank() throws InterruptedException {
        ActorMesh<Record> ranks = spawn(processes, "puppets:Rank", new Joins(false));
        BlockingQueue<MemberFailure> failures = failuresOf(ranks);
        ranks.call(Join::new);

        kill(ranks.member(1));
        ranks.respawn(next(failures).rank());
        ranks.call(Join::new);

        equal(List.of(3, 3), ranks.call(Reduce::new).values());
        // Another actor's end leaves the group alone.
        puppets(processes).stop();
        equal(List.of(3, 3), ranks.call(Reduce::new).values());
    }

    private ProcessBuilder worker(String option, String address) {
        String command = "from viceroy._command import main; main()";
        return new ProcessBuilder(python.toString(), "-c", command, "worker", option, address)
                .redirectError(ProcessBuilder.Redirect.INHERIT);
    }

    private ActorMesh<Record> puppets(ProcessMesh hosts) {
        return spawn(hosts, "puppets:Puppet", new Unheard());
    }

    private ActorMesh<Record> spawn(ProcessMesh hosts, String pythonClass, Record arguments) {
        ActorMesh<Record> actors = hosts.spawnPython("puppets", pythonClass, arguments);
        spawned.add(actors);
        return actors;
    }

    private static List<Object> evaluate(ActorMesh<Record> puppets, String code) {
        return puppets.<Object>call(result -> new Evaluate(code, result)).values();
    }

    private static void kill(ActorMesh<Record> puppet) {
        ProcessHandle process = ProcessHandle.of(
                        (Integer) evaluate(puppet, "os.getpid()").getFirst())
                .orElseThrow();
        process.destroyForcibly();
        process.onExit().join();
    }

    /** Returns the port. */
    private static String checkVariables(ActorMesh<Record> puppets) {
        List<Map<String, String>> variables = puppets.call(Variables::new).values();
        String port = variables.getFirst().get("MASTER_PORT");
        for (int rank = 0; rank < 2; rank++) {
            equal(
                    Map.of(
                            "RANK",
                            "" + rank,
                            "LOCAL_RANK",
                            "" + rank,
                            "WORLD_SIZE",
                            "2",
                            "LOCAL_WORLD_SIZE",
                            "2",
                            "MASTER_ADDR",
                            "127.0.0.1",
                            "MASTER_PORT",
                            port),
                    variables.get(rank));
        }
        return port;
    }

    private static Path leaveTraces(ActorMesh<Record> puppet) throws Exception {
        Path folder = Files.createTempDirectory("viceroy-traces");
        puppet.<Done>call(done -> new LeaveTraces(folder.toString(), done));
        return folder;
    }

    private static void checkTraces(Path folder) throws Exception {
        Files.delete(folder.resolve("closed"));
        Files.delete(folder.resolve("exited"));
        Files.delete(folder);
    }

    private static BlockingQueue<MemberFailure> failuresOf(ActorMesh<Record> actors) {
        BlockingQueue<MemberFailure> failures = new LinkedBlockingQueue<>();
        actors.onFailure(failures::add);
        return failures;
    }

    private static MemberFailure next(BlockingQueue<MemberFailure> failures) throws InterruptedException {
        return Objects.requireNonNull(failures.poll(PATIENCE.toSeconds(), TimeUnit.SECONDS), "no failure was reported");
    }

    private static void equal(Object expected, Object actual) {
        if (!Objects.deepEquals(expected, actual)) {
            throw new AssertionError("expected " + expected + ", but got " + actual);
        }
    }

    private static ViceroyException fails(Kind kind, String words, Runnable call) {
        try {
            call.run();
        } catch (ViceroyException e) {
            if (e.kind() == kind && e.getMessage().contains(words)) {
                return e;
            }
            throw new AssertionError("expected " + kind + " with: " + words, e);
        }
        throw new AssertionError("no failure with: " + words);
    }
}
