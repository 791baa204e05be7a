package io.viceroy.internal.version;

import io.viceroy.internal.protocol.Message;
import io.viceroy.internal.runtime.Environment;
import io.viceroy.internal.runtime.actor.Mailbox;
import io.viceroy.internal.runtime.concurrent.Futures;
import io.viceroy.internal.runtime.failure.Failures;
import io.viceroy.internal.version.VersionCommand.Abandon;
import io.viceroy.internal.version.VersionCommand.Add;
import io.viceroy.internal.version.VersionCommand.Begin;
import io.viceroy.internal.version.VersionCommand.CancelBegin;
import io.viceroy.internal.version.VersionCommand.CheckFree;
import io.viceroy.internal.version.VersionCommand.Commit;
import io.viceroy.internal.version.VersionCommand.Find;
import io.viceroy.internal.version.VersionCommand.GetRun;
import io.viceroy.internal.version.VersionCommand.ListNumbers;
import io.viceroy.internal.version.VersionCommand.Pin;
import io.viceroy.internal.version.VersionCommand.Remove;
import io.viceroy.internal.version.VersionCommand.Unpin;
import io.viceroy.internal.version.VersionCommand.WaitOver;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.util.HashMap;
import java.util.Map;
import java.util.UUID;
import java.util.function.Consumer;

/** A node's versioned sets, whose names are apart from those of tensors. Part of the exports actor. */
public final class VersionedSets {
    private record Open(Slots slots, Run run, DeltaSupply deltas) {}

    private final Environment environment;
    private final Mailbox<VersionCommand> self;
    private final Map<String, VersionedSet> byName = new HashMap<>();
    private final Map<UUID, Open> byId = new HashMap<>();

    public VersionedSets(Environment environment, Mailbox<VersionCommand> self) {
        this.environment = environment;
        this.self = self;
    }

    public void receive(VersionCommand command) {
        switch (command) {
            case CheckFree(String name, var reply) -> {
                checkFree(name);
                reply.complete(true);
            }
            case Add add -> add(add);
            case Remove(VersionedSet set) -> remove(set);
            case Begin begin -> forPublisher(begin.set()).begin(begin);
            case WaitOver(Begin begin) -> ifOpen(begin.set().id(), slots -> slots.endWait(begin));
            case CancelBegin(Begin begin) -> ifOpen(begin.set().id(), slots -> slots.cancel(begin));
            case Commit commit -> forPublisher(commit.set()).commit(commit);
            case Abandon(VersionedSet set) -> ifOpen(set.id(), Slots::abandon);
            case Find(String name, var reply) -> reply.complete(named(name));
            case ListNumbers(UUID set, var reply) ->
                reply.complete(forReader(set).slots.numbers());
            case GetRun(Message.GetRun request, var reply) -> {
                Open open = forReader(request.set());
                reply.complete(open.run.answer(request, open.slots, environment.nanoTime()));
            }
            case VersionCommand.GetDeltas(Message.GetDeltas request, var reply) ->
                Futures.pipe(forReader(request.set()).deltas.answer(request), reply);
            case Pin pin -> forReader(pin.request().set()).slots.pin(pin);
            case Unpin(Pin pin) -> ifOpen(pin.request().set(), slots -> slots.unpin(pin));
        }
    }

    private void checkFree(String name) {
        if (byName.containsKey(name)) {
            throw Failures.misuse("there are versions of '" + name + "' already: close those first");
        }
    }

    private void add(Add add) {
        VersionedSet set = add.set();
        if (!byId.containsKey(set.id())) {
            checkFree(set.name());
            byId.put(
                    set.id(),
                    new Open(new Slots(set, environment, self), new Run(environment.nanoTime()), add.deltas()));
        }
        byName.put(set.name(), set);
        add.reply().complete(true);
    }

    private void remove(VersionedSet set) {
        ifOpen(set.id(), slots -> {
            slots.close();
            byName.remove(set.name());
            byId.remove(set.id());
        });
    }

    private VersionedSet named(String name) {
        VersionedSet set = byName.get(name);
        if (set == null) {
            throw new ViceroyException(Kind.NOT_FOUND, "no versions are published under that name");
        }
        return set;
    }

    private Slots forPublisher(VersionedSet set) {
        Open open = byId.get(set.id());
        if (open == null) {
            throw set.closed();
        }
        return open.slots;
    }

    private Open forReader(UUID set) {
        Open open = byId.get(set);
        if (open == null) {
            throw VersionedSet.gone();
        }
        return open;
    }

    private void ifOpen(UUID set, Consumer<Slots> step) {
        Open open = byId.get(set);
        if (open != null) {
            step.accept(open.slots);
        }
    }
}
