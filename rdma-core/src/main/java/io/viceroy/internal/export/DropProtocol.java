package io.viceroy.internal.export;

import io.viceroy.internal.domain.DomainCommand;
import io.viceroy.internal.domain.DomainRef;
import io.viceroy.internal.export.ExportsCommand.Admit;
import io.viceroy.internal.export.ExportsCommand.Attach;
import io.viceroy.internal.export.ExportsCommand.Drop;
import io.viceroy.internal.export.ExportsCommand.Fenced;
import io.viceroy.internal.export.ExportsCommand.GraceOver;
import io.viceroy.internal.export.ExportsCommand.KeyMade;
import io.viceroy.internal.export.ExportsCommand.OfKeys;
import io.viceroy.internal.export.ExportsCommand.Release;
import io.viceroy.internal.export.ExportsCommand.Retire;
import io.viceroy.internal.export.ExportsCommand.Revoked;
import io.viceroy.internal.protocol.Grant;
import io.viceroy.internal.protocol.Message;
import io.viceroy.internal.runtime.Environment;
import io.viceroy.internal.runtime.actor.Mailbox;
import io.viceroy.internal.runtime.concurrent.Futures;
import io.viceroy.internal.runtime.failure.Failures;
import io.viceroy.internal.runtime.metrics.Counter;
import io.viceroy.internal.runtime.time.Alarm;
import io.viceroy.internal.text.Printable;
import io.viceroy.wire.Access;
import io.viceroy.wire.RemoteTensor;
import io.viceroy.wire.ViceroyException.Kind;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Who holds the keys to each export, and how a drop takes them back on every transport. Part of the {@link ExportsMachine}.
 *
 * <pre>
 *        Drop               no holder is left              every domain has revoked
 *  LIVE ------> RECALLING ---------------------> REVOKING --------------------------> gone
 *
 *  A holder leaves by Release, by Fenced, or at GraceOver if its key can be revoked under it.
 * </pre>
 *
 * <p>A drop asks the holders first, because a NIC that meets a revoked key breaks the whole channel, which other transfers
 * share. After the grace it insists. Where revoking a key does not stop its holder, the holder's channel is fenced.
 */
final class DropProtocol {
    private static final Logger log = LoggerFactory.getLogger(DropProtocol.class);

    private enum Stage {
        LIVE,
        RECALLING,
        REVOKING
    }

    /** An export that a client has asked for. No other needs a record here. */
    private static final class Keys {
        final Exported export;
        final Set<Holder> holders = new LinkedHashSet<>(2);
        final Set<DomainRef> domains = new LinkedHashSet<>(2);
        Stage stage = Stage.LIVE;
        Alarm grace = Alarm.NONE;

        Keys(Exported export) {
            this.export = export;
        }
    }

    /** A channel that has not been fenced yet, and the keys that it holds. */
    private static final class Holder {
        final InboundChannel channel;
        final Map<UUID, Keys> held = new LinkedHashMap<>();
        final CompletableFuture<@Nullable Void> fenced = new CompletableFuture<>();
        boolean isBeingFenced;

        Holder(InboundChannel channel) {
            this.channel = channel;
        }
    }

    private final Environment environment;
    private final Catalogue catalogue;
    private final Mailbox<ExportsCommand> self;
    private final Map<UUID, Keys> keysByExport = new HashMap<>();
    private final Map<UUID, Holder> holdersByChannel = new HashMap<>();

    DropProtocol(Environment environment, Catalogue catalogue, Mailbox<ExportsCommand> self) {
        this.environment = environment;
        this.catalogue = catalogue;
        this.self = self;
    }

    void receive(OfKeys message) {
        switch (message) {
            case Admit admit -> admit(admit);
            case Attach attach -> attach(attach);
            case KeyMade made -> grant(made);
            case Drop(Exported export) -> recall(export);
            case Release release -> released(release);
            case GraceOver(Exported export) -> insist(export);
            case Fenced(InboundChannel channel, Throwable failure) -> fenced(channel, failure);
            case Revoked revoked -> revoked(revoked);
        }
    }

    // Giving keys out.

    private void admit(Admit admit) {
        InboundChannel channel = admit.channel();
        Holder known = holdersByChannel.putIfAbsent(channel.id(), new Holder(channel));
        if (known == null) {
            countChannel(channel, 1);
        } else if (!known.channel.equals(channel)) {
            askToFence(channel);
            throw Failures.misuse("that channel's identity is in use");
        }
        admit.reply().complete(channel);
    }

    private void countChannel(InboundChannel channel, int change) {
        environment.counters().of(channel.domain().domain().transport()).add(Counter.CHANNELS, change);
        environment.counters().add(Counter.INBOUND_CHANNELS, change);
    }

    private void attach(Attach attach) {
        InboundChannel channel = attach.channel();
        PendingAttach pending = new PendingAttach(attach);
        for (int position = 0; position < attach.exports().size(); position++) {
            Exported export = catalogue.find(attach.exports().get(position));
            if (export == null) {
                pending.refuse(position, Failures.dropped());
                continue;
            }
            keysByExport
                    .computeIfAbsent(export.id(), _ -> new Keys(export))
                    .domains
                    .add(channel.domain());
            KeyMade made = new KeyMade(pending, position, export, new CompletableFuture<>());
            Futures.onEnd(made.result(), (_, _) -> self.tell(made));
            channel.domain()
                    .mailbox()
                    .tell(new DomainCommand.MakeKey(export.bytes(), channel.responder(), made.result()));
        }
    }

    /** Making the key took time, in which the export may have been dropped or the channel retired. */
    private void grant(KeyMade made) {
        Keys keys = keysByExport.get(made.export().id());
        Holder holder = holderOf(made.attach().channel());
        if (keys == null || keys.stage != Stage.LIVE) {
            made.attach().refuse(made.position(), Failures.dropped());
        } else if (holder == null || holder.isBeingFenced) {
            made.attach().refuse(made.position(), InboundChannel.gone());
        } else if (made.result().isCompletedExceptionally()) {
            made.attach().refuse(made.position(), Failures.typed(made.result().exceptionNow(), Kind.REFUSED));
        } else {
            holder.held.put(keys.export.id(), keys);
            keys.holders.add(holder);
            RemoteTensor handle = keys.export.handle();
            DomainCommand.Key key = made.result().resultNow();
            Access access = holder.channel.access() == Access.READ ? Access.READ : handle.access();
            made.attach()
                    .answer(
                            made.position(),
                            new Grant.Granted(
                                    handle.id(), key.key(), handle.exportByteSize(), access, key.way(), List.of()));
        }
    }

    // Taking them back.

    private void recall(Exported export) {
        catalogue.remove(export);
        export.endNotifications();
        Keys keys = keysByExport.get(export.id());
        if (keys == null) {
            export.finish();
            return;
        }
        if (keys.stage == Stage.LIVE) {
            for (Holder holder : keys.holders) {
                holder.channel.link().tell(new Message.Revoke(holder.channel.id(), List.of(export.id())));
            }
            if (!keys.holders.isEmpty()) {
                keys.grace = environment.after(
                        environment.settings().releaseGrace(), () -> self.tell(new GraceOver(export)));
            }
            keys.stage = Stage.RECALLING;
        }
        revokeIfUnheld(keys);
    }

    private void released(Release release) {
        Holder holder = holderOf(release.channel());
        if (holder != null) {
            release.exports().forEach(id -> release(holder, id));
        }
    }

    private void insist(Exported export) {
        Keys keys = keysByExport.get(export.id());
        if (keys == null) {
            return;
        }
        for (Holder holder : List.copyOf(keys.holders)) {
            environment.counters().add(Counter.RELEASES_FORCED, 1);
            if (holder.channel.domain().domain().fencesToRevoke()) {
                fence(holder);
            } else {
                release(holder, export.id());
            }
        }
    }

    void retire(Retire retire) {
        Holder holder = holdersByChannel.get(retire.channel());
        if (holder == null) {
            retire.reply().complete(null);
        } else {
            Futures.<@Nullable Void>pipe(holder.fenced, retire.reply());
            fence(holder);
        }
    }

    private void fence(Holder holder) {
        if (!holder.isBeingFenced) {
            askToFence(holder.channel);
            holder.isBeingFenced = true;
        }
    }

    private void askToFence(InboundChannel channel) {
        CompletableFuture<@Nullable Void> fenced = new CompletableFuture<>();
        Futures.insistOnEnd(fenced, (_, failure) -> self.tell(new Fenced(channel, failure)));
        channel.domain().mailbox().tell(new DomainCommand.Fence(channel.responder(), fenced));
    }

    private void fenced(InboundChannel channel, @Nullable Throwable failure) {
        Holder holder = holderOf(channel);
        if (holder != null && failure != null) {
            log.error(
                    "{} could not be fenced, so the memory that it holds will not be freed",
                    Printable.of(channel.toString()),
                    failure);
            holder.fenced.completeExceptionally(failure);
        } else if (holder != null) {
            List.copyOf(holder.held.keySet()).forEach(id -> release(holder, id));
            holdersByChannel.remove(channel.id());
            countChannel(channel, -1);
            holder.fenced.complete(null);
        }
    }

    private void release(Holder holder, UUID export) {
        Keys keys = holder.held.get(export);
        if (keys != null) {
            keys.holders.remove(holder);
            revokeIfUnheld(keys);
            holder.held.remove(export);
        }
    }

    private void revokeIfUnheld(Keys keys) {
        if (keys.stage != Stage.RECALLING) {
            return;
        }
        Exported export = keys.export;
        export.noteHolders(keys.holders.stream().map(holder -> holder.channel));
        if (keys.holders.isEmpty()) {
            keys.grace.cancel();
            for (DomainRef domain : keys.domains) {
                CompletableFuture<@Nullable Void> revoked = new CompletableFuture<>();
                Futures.insistOnEnd(revoked, (_, failure) -> self.tell(new Revoked(export, domain, failure)));
                domain.mailbox().tell(new DomainCommand.Revoke(export.id(), revoked));
            }
            keys.stage = Stage.REVOKING;
        }
    }

    private void revoked(Revoked revoked) {
        Exported export = revoked.export();
        Keys keys = keysByExport.get(export.id());
        if (revoked.failure() != null) {
            log.error(
                    "A key to {} could not be revoked, so its memory will not be freed",
                    export.handle(),
                    revoked.failure());
            export.failDrop(Failures.typed(revoked.failure(), Kind.OUT_OF_RESOURCES));
        } else if (keys != null) {
            keys.domains.remove(revoked.domain());
            if (keys.domains.isEmpty()) {
                export.finish();
                keysByExport.remove(export.id());
            }
        }
    }

    private @Nullable Holder holderOf(InboundChannel channel) {
        Holder holder = holdersByChannel.get(channel.id());
        return holder != null && holder.channel.equals(channel) ? holder : null;
    }
}
