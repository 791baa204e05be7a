package io.viceroy.soak;

import java.io.IOException;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Locale;
import java.util.Random;
import java.util.stream.IntStream;

/**
 * What {@code bin/soak} runs. Each round strikes one or two members, heals them, and waits until every member has again
 * verified transfers with every other on each transport. The seed fixes the faults, but not what they interrupt.
 */
public final class Soak implements AutoCloseable {
    static final int MEMBERS = 4;

    /** This member is never killed, so that its memory shows what a long life leaves behind. */
    static final int SURVIVOR = 0;

    private static final int LONGEST_FAULT_MILLIS = 2 * (int) Worker.SILENCE.toMillis();

    /** The survivor is spared the last. */
    private enum Fault {
        FREEZE,
        CUT,
        STALL,
        KILL
    }

    private final Random random;
    private final Tally tally = new Tally();
    private final List<Member> members =
            IntStream.range(0, MEMBERS).mapToObj(Member::new).toList();

    private final Member survivor = members.get(SURVIVOR);

    private Soak(long seed) {
        random = new Random(seed);
    }

    public static void main(String[] arguments) throws Exception {
        Duration duration = Duration.parse(arguments[0]);
        long seed = Long.parseLong(arguments[1]);
        System.out.printf("Soaking for %d s with the seed %d%n", duration.toSeconds(), seed);
        try (Soak soak = new Soak(seed)) {
            soak.run(duration);
        }
        System.out.println("No wrong byte, no hang, and flat memory.");
    }

    private void run(Duration duration) throws InterruptedException {
        members.forEach(this::start);
        awaitProgress();
        Instant began = Instant.now();
        try {
            // The JIT and the allocators take their share of memory early.
            strikeUntil(began.plus(duration.dividedBy(4)));
            Footprint warm = survivor.footprint();
            strikeUntil(began.plus(duration));
            Footprint last = survivor.footprint();
            System.out.printf(
                    "%nThe member that is never killed%n  after a quarter: %s%n  at the end:      %s%n", warm, last);
            last.assertNoMoreThan(warm);
        } finally {
            System.out.printf(
                    "%nIn %d s%n%s", Duration.between(began, Instant.now()).toSeconds(), tally);
        }
    }

    private void strikeUntil(Instant end) throws InterruptedException {
        do {
            List<Member> victims = new ArrayList<>(members);
            Collections.shuffle(victims, random);
            List<Runnable> cures = victims.subList(0, 1 + random.nextInt(2)).stream()
                    .map(this::strike)
                    .toList();
            // Most faults are short, and some outlast the timeout and the silence.
            Thread.sleep((long) (Math.pow(random.nextDouble(), 3) * LONGEST_FAULT_MILLIS));
            cures.forEach(Runnable::run);
            awaitProgress();
            Thread.sleep(random.nextInt(1000));
        } while (Instant.now().isBefore(end));
    }

    /** Starts a fault, and returns what ends it. */
    private Runnable strike(Member victim) {
        Fault fault = Fault.values()[random.nextInt(Fault.values().length - (victim.equals(survivor) ? 1 : 0))];
        String name = fault.name().toLowerCase(Locale.ROOT);
        tally.add("faults: " + name, 1);
        System.err.printf("%tT %s %s%n", System.currentTimeMillis(), name, victim);
        return switch (fault) {
            case FREEZE -> victim.freeze();
            case CUT -> victim.cut();
            case STALL -> victim.stall();
            case KILL -> {
                tally.addAll(victim.takeTally());
                victim.kill();
                yield () -> start(victim);
            }
        };
    }

    private void start(Member member) {
        member.start(members.stream().map(Member::address).toList(), random.nextLong());
    }

    private void awaitProgress() {
        for (Member member : members) {
            member.awaitProgress();
            tally.addAll(member.takeTally());
        }
    }

    @Override
    public void close() throws IOException {
        for (Member member : members) {
            member.close();
        }
    }
}
