package io.viceroy;

import io.viceroy.internal.node.NodeConfig;
import org.apache.pekko.Done;
import org.apache.pekko.actor.CoordinatedShutdown;
import org.apache.pekko.actor.typed.ActorRef;
import org.apache.pekko.actor.typed.ActorSystem;
import org.apache.pekko.actor.typed.Extension;
import org.apache.pekko.actor.typed.ExtensionId;

/**
 * The node inside an application's actor system. It takes its settings from that system's {@code viceroy} section, and
 * closes when the system shuts down.
 * Thread-safe.
 */
public final class ViceroyExtension implements Extension {
    private static final ExtensionId<ViceroyExtension> ID = new ExtensionId<>() {
        @Override
        public ViceroyExtension createExtension(ActorSystem<?> system) {
            return new ViceroyExtension(system);
        }
    };

    private final Control control;
    private final Viceroy node;

    private ViceroyExtension(ActorSystem<?> system) {
        control = new Control(
                system, false, NodeConfig.of(system.settings().config().getConfig("viceroy"), null));
        node = control.awaitStart();
        CoordinatedShutdown.get(system)
                .addTask(
                        CoordinatedShutdown.PhaseBeforeActorSystemTerminate(),
                        "close-viceroy",
                        () -> control.stopManager().thenApply(_ -> Done.done()));
    }

    /** Returns the system's node. The first call starts it, and waits until its devices are open. */
    public static ViceroyExtension get(ActorSystem<?> system) {
        return ID.apply(system);
    }

    /** Returns the node as an object, to allocate tensors with or for code outside the actors. */
    public Viceroy node() {
        return node;
    }

    /** Returns the actor that takes the messages in {@link RdmaManager}. */
    public ActorRef<RdmaManager.Command> manager() {
        return control.manager();
    }
}
