package io.viceroy.rig;

import io.viceroy.Export;
import io.viceroy.Viceroy;
import io.viceroy.tensor.Tensor;
import io.viceroy.wire.Access;
import io.viceroy.wire.RemoteTensor;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.ConcurrentHashMap;

/** The inside of a {@link NodeProcess}: its node, and what it has published, by name. */
public final class Host {
    private static volatile Host current;

    private final Viceroy node;
    private final Map<String, Tensor> tensors = new ConcurrentHashMap<>();
    private final Map<String, Export> exports = new ConcurrentHashMap<>();

    private final Map<String, Object> kept = new ConcurrentHashMap<>();

    private Host(Viceroy node) {
        this.node = node;
    }

    static void start(Setup setup) {
        current = new Host(setup.start());
    }

    static Host current() {
        return current;
    }

    public Viceroy node() {
        return node;
    }

    public RemoteTensor publish(String name, Tensor tensor, Access access) {
        Export export = node.publish(name, tensor, access);
        tensors.put(name, tensor);
        exports.put(name, export);
        return export.handle();
    }

    public Tensor tensor(String name) {
        return Objects.requireNonNull(tensors.get(name), name);
    }

    public Export export(String name) {
        return Objects.requireNonNull(exports.get(name), name);
    }

    /** Keeps an object for later calls. */
    public <T> T keep(String name, T object) {
        kept.put(name, object);
        return object;
    }

    public <T> T kept(String name, Class<T> type) {
        return type.cast(Objects.requireNonNull(kept.get(name), name));
    }
}
