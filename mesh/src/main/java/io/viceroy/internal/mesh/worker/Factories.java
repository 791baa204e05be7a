package io.viceroy.internal.mesh.worker;

import io.viceroy.Viceroy;
import io.viceroy.internal.mesh.messaging.MeshSystem;
import io.viceroy.internal.mesh.protocol.Order;
import io.viceroy.mesh.ActorFactory;
import io.viceroy.mesh.Member;
import io.viceroy.mesh.MeshShape;
import io.viceroy.wire.ViceroyException;
import java.lang.reflect.Constructor;
import java.util.Objects;
import org.apache.pekko.actor.typed.Behavior;
import org.jspecify.annotations.Nullable;

/** Makes a member's behaviour from the name of its factory's class. */
final class Factories {
    /** The factory or its arguments are at fault, and none of the user's code has run. */
    static final class Unusable extends RuntimeException {
        private static final long serialVersionUID = 1;

        Unusable(String reason) {
            super(reason, null, false, false);
        }
    }

    record Place(MeshShape shape, int rank, Viceroy node) implements Member {}

    private Factories() {}

    @SuppressWarnings("unchecked") // ProcessMesh.spawn ties the arguments and the messages to the factory's types.
    static Behavior<Object> create(MeshSystem meshSystem, Order.Spawn spawn) throws ReflectiveOperationException {
        Order.Recipe recipe = spawn.recipe();
        MeshShape shape = MeshShape.parse(recipe.shape());
        if (recipe.python()) {
            return PythonActor.create(
                    recipe.factory(),
                    shape,
                    spawn.rank(),
                    Objects.requireNonNull(argumentsOf(recipe, meshSystem)),
                    Objects.requireNonNull(spawn.variables()));
        }
        Constructor<?> constructor = constructorOf(
                recipe.factory(), meshSystem.system().dynamicAccess().classLoader());
        Object arguments = argumentsOf(recipe, meshSystem);
        Member member = new Place(shape, spawn.rank(), meshSystem.node());
        return ((ActorFactory<@Nullable Object, Object>) constructor.newInstance()).create(member, arguments);
    }

    private static @Nullable Object argumentsOf(Order.Recipe recipe, MeshSystem meshSystem) {
        try {
            return meshSystem.codec().unpack(recipe.arguments(), null);
        } catch (ViceroyException e) {
            throw new Unusable(e.reason());
        }
    }

    private static Constructor<?> constructorOf(String factory, ClassLoader loader) {
        try {
            Constructor<?> constructor = Class.forName(factory, false, loader)
                    .asSubclass(ActorFactory.class)
                    .getDeclaredConstructor();
            constructor.setAccessible(true);
            return constructor;
        } catch (ClassNotFoundException _) {
            throw new Unusable(factory + " is not on the worker's class path");
        } catch (NoSuchMethodException _) {
            throw new Unusable(factory + " needs a constructor without parameters, and must not be an inner class");
        }
    }
}
