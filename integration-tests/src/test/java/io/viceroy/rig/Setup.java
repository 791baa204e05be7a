package io.viceroy.rig;

import io.viceroy.Viceroy;
import java.io.Serializable;
import java.util.function.Consumer;

/** Configures a node, in this JVM or in a child. */
public interface Setup extends Consumer<Viceroy.Builder>, Serializable {
    Setup DEFAULTS = _ -> {};
    Setup LISTENING = builder -> builder.listen("127.0.0.1:0");

    static Setup of(String key, Object value) {
        return builder -> builder.set(key, value);
    }

    default Setup and(Setup later) {
        return builder -> {
            accept(builder);
            later.accept(builder);
        };
    }

    default Viceroy start() {
        Viceroy.Builder builder = Viceroy.builder();
        accept(builder);
        return builder.start();
    }
}
