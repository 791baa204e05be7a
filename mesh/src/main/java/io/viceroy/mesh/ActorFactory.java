package io.viceroy.mesh;

import org.apache.pekko.actor.typed.Behavior;
import org.jspecify.annotations.Nullable;

/**
 * Makes the behaviour of each member, in that member's process. The class needs a constructor without parameters.
 * It is called on the thread of the member that it makes.
 *
 * @param <A> the arguments, which travel as a message does; {@link Void} for none
 * @param <M> the messages that the actor takes
 */
public interface ActorFactory<A extends @Nullable Object, M> {
    /** Runs on the member's own thread, as does the behaviour. Both may block. */
    Behavior<M> create(Member member, A arguments);
}
