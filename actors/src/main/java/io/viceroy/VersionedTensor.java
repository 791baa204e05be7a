package io.viceroy;

import io.viceroy.internal.snapshot.ShardHook;
import io.viceroy.internal.text.Printable;
import io.viceroy.wire.Layout;
import io.viceroy.wire.RemoteTensor;
import io.viceroy.wire.Shaped;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * A tensor of some {@link RemoteVersions}, or a view of it, in no version in particular. A {@link Snapshot} says in
 * which it is read. Immutable.
 */
public final class VersionedTensor implements Shaped<VersionedTensor> {
    static {
        ShardHook.RENAME.provide(
                VersionedTensor.class,
                tensor -> name -> new VersionedTensor(tensor.source, name, tensor.layout, tensor.exports));
    }

    private final RemoteVersions source;
    private final String name;
    private final Layout layout;

    /** For each slot, the export in which the layout lies. */
    private final List<RemoteTensor> exports;

    /** Filled at first use. Threads may race, as handles are immutable. */
    private final @Nullable RemoteTensor[] handles;

    VersionedTensor(RemoteVersions source, String name, Layout layout, List<RemoteTensor> exports) {
        this.exports = exports;
        this.source = source;
        this.name = name;
        this.layout = layout;
        this.handles = new RemoteTensor[source.slotCount()];
    }

    /** Returns the set that holds this tensor. */
    public RemoteVersions source() {
        return source;
    }

    /** Returns this tensor's name within its set. */
    public String name() {
        return name;
    }

    /** Returns the layout, whose offset counts from the start of a slot, or of the export that holds a lent tensor. */
    @Override
    public Layout layout() {
        return layout;
    }

    @Override
    public VersionedTensor view(Layout other) {
        VersionedTensor view = new VersionedTensor(source, name, other, exports);
        view.handles[0] = in(0).view(other);
        return view;
    }

    RemoteTensor in(int slot) {
        RemoteTensor handle = handles[slot];
        if (handle == null) {
            handle = source.asDialed(exports.get(slot), name, layout);
            handles[slot] = handle;
        }
        return handle;
    }

    @Override
    public String toString() {
        return "'" + Printable.of(name) + "' " + layout + " in the " + source;
    }
}
