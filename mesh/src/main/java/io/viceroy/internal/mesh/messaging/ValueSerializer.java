package io.viceroy.internal.mesh.messaging;

import java.util.Objects;
import org.apache.pekko.actor.ExtendedActorSystem;
import org.apache.pekko.actor.typed.ActorSystem;
import org.apache.pekko.actor.typed.javadsl.Adapter;
import org.apache.pekko.serialization.JSerializer;
import org.jspecify.annotations.Nullable;

/** Lets Pekko send what the {@link ValueCodec} can: the mesh's envelopes, and what users tell remote actors themselves. */
public sealed class ValueSerializer extends JSerializer permits CallSerializer {
    private static final int IDENTIFIER = 0x56_43_52_59;

    private final ExtendedActorSystem classic;

    public ValueSerializer(ExtendedActorSystem system) {
        this.classic = system;
    }

    @Override
    public int identifier() {
        return IDENTIFIER;
    }

    @Override
    public boolean includeManifest() {
        return false;
    }

    @Override
    public byte[] toBinary(Object value) {
        return codec().encode(value);
    }

    @Override
    public Object fromBinaryJava(byte[] bytes, @Nullable Class<?> manifest) {
        return Objects.requireNonNull(codec().unpack(bytes, null));
    }

    private ValueCodec codec() {
        return MeshSystem.of(system()).codec();
    }

    /** Serializers are made before the system is whole, so its extensions cannot be looked up sooner. */
    final ActorSystem<?> system() {
        return Adapter.toTyped(classic);
    }
}
