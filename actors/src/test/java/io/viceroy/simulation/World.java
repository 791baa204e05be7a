package io.viceroy.simulation;

import io.viceroy.internal.runtime.Environment;
import io.viceroy.internal.runtime.Settings;
import io.viceroy.internal.runtime.actor.Machine;
import io.viceroy.internal.runtime.actor.Mailbox;
import io.viceroy.internal.runtime.actor.Spawner;
import io.viceroy.internal.runtime.time.Alarm;
import io.viceroy.internal.runtime.time.Clock;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.PriorityQueue;
import java.util.SplittableRandom;
import java.util.TreeMap;
import java.util.concurrent.Executor;
import java.util.function.BooleanSupplier;
import java.util.function.Function;
import java.util.function.LongSupplier;

/** Time, chance and all threads of a schedule, as one queue of events that a seed decides. */
final class World implements Clock, Spawner {
    static final Settings SETTINGS = new Settings(
            Settings.AUTO,
            List.of(),
            List.of(),
            Duration.ofMillis(400),
            Duration.ofMillis(50),
            Duration.ofMillis(30),
            Duration.ZERO,
            1,
            0,
            Settings.Verbs.PLAIN,
            new Settings.Limits(1000, 1000, 100, Long.MAX_VALUE, Long.MAX_VALUE));

    private record Event(long atNanos, long order, Runnable task) {}

    /** Broken promises. They are collected, as a future would swallow what a check throws. */
    final List<String> violations = new ArrayList<>();

    /** How often each fault and each outcome came about. */
    final Map<String, Integer> tally = new TreeMap<>();

    private final SplittableRandom random;
    private final PriorityQueue<Event> events =
            new PriorityQueue<>(Comparator.comparingLong(Event::atNanos).thenComparingLong(Event::order));
    private final List<Runnable> lastChecks = new ArrayList<>();
    private boolean isHealed;
    private double faultRate;
    private long nowNanos;
    private long order;

    World(long seed) {
        random = new SplittableRandom(seed);
        faultRate = random.nextDouble(0.12);
    }

    Environment newEnvironment() {
        Executor elsewhere = task -> after(fault("slow native call") ? upTo(60) : latency(), task);
        return new Environment(SETTINGS, elsewhere, elsewhere, this);
    }

    /** Starts an actor whose messages come late by chance, and in order. */
    @Override
    public <M> Mailbox<M> spawn(String role, Function<Mailbox<M>, Machine<M>> factory) {
        class Actor implements Mailbox<M> {
            Machine<M> machine;
            long lastNanos;

            @Override
            public void tell(M message) {
                lastNanos = Math.max(lastNanos, nowNanos + random.nextLong(100_000));
                after(Duration.ofNanos(lastNanos - nowNanos), () -> {
                    if (!machine.isOver()) {
                        machine.receive(message);
                        // These two take a step again if the heap was full at any point of it.
                        if ((role.equals("exports") || role.equals("domain")) && fault("repeated step")) {
                            machine.recover(message, new OutOfMemoryError("simulated"));
                        }
                    }
                });
            }
        }
        Actor actor = new Actor();
        actor.machine = factory.apply(actor);
        return actor;
    }

    int pick(int bound) {
        return random.nextInt(bound);
    }

    Duration upTo(long millis) {
        return Duration.ofNanos(random.nextLong(millis * 1_000_000));
    }

    Duration latency() {
        return upTo(2);
    }

    /** Returns a latency that a fault may have stretched past every deadline. */
    Duration transit() {
        return fault("delay") ? upTo(pick(2) == 0 ? 60 : 900) : latency();
    }

    boolean fault(String kind) {
        boolean strikes = random.nextDouble() < faultRate;
        if (strikes) {
            count(kind);
        }
        return strikes;
    }

    boolean isHealed() {
        return isHealed;
    }

    void heal() {
        isHealed = true;
        faultRate = 0;
    }

    void count(String what) {
        tally.merge(what, 1, Integer::sum);
    }

    void check(boolean holds, String promise) {
        if (!holds) {
            violations.add("at " + nowNanos / 1000 + " us: " + promise);
        }
    }

    /** Checks, whenever all has come to rest, that a number is still what it is now. */
    void checkNeverChanges(LongSupplier number, String promise) {
        long now = number.getAsLong();
        lastChecks.add(() -> check(number.getAsLong() == now, promise));
    }

    @Override
    public long nanoTime() {
        return nowNanos;
    }

    @Override
    public Alarm after(Duration delay, Runnable task) {
        Event event = new Event(nowNanos + delay.toNanos(), order++, task);
        events.add(event);
        return () -> events.remove(event);
    }

    void runUntil(BooleanSupplier reached, String what) {
        long limitNanos = nowNanos + Duration.ofMinutes(2).toNanos();
        while (!reached.getAsBoolean() && !events.isEmpty() && nowNanos < limitNanos) {
            Event event = events.remove();
            nowNanos = event.atNanos;
            event.task.run();
        }
        check(reached.getAsBoolean(), what);
    }

    void runOut() {
        runUntil(events::isEmpty, "all comes to rest");
        lastChecks.forEach(Runnable::run);
    }
}
