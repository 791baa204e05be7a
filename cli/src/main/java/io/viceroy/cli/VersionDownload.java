package io.viceroy.cli;

import static java.util.Objects.requireNonNull;

import io.viceroy.Viceroy;
import io.viceroy.file.TensorWriter;
import io.viceroy.internal.runtime.metrics.Counter;
import io.viceroy.internal.text.Address;
import io.viceroy.shard.LocalShards;
import io.viceroy.shard.Shard;
import io.viceroy.shard.Sharding;
import io.viceroy.shard.VersionSync;
import io.viceroy.wire.Layout;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.locks.LockSupport;

/**
 * Moves one whole version of a set into a file.
 *
 * @param timeout the longest wait without progress
 */
record VersionDownload(Viceroy node, Address owner, WantedVersion wanted, Duration timeout) {
    private static final Duration NO_DEADLINE = Duration.ofDays(20);
    private static final int TRIES = 3;
    private static final Duration REOPENING = Duration.ofMillis(200);

    /** An owner may reopen its set at any moment, perhaps with other tensors, and the download then begins again. */
    void into(Path file, List<String> selectors) throws IOException {
        for (int tries = 1; tries <= TRIES; tries++) {
            try {
                if (tryInto(file, selectors)) {
                    return;
                }
            } catch (ViceroyException e) {
                if (tries == TRIES || e.peer().isEmpty() || (e.kind() != Kind.NOT_FOUND && e.kind() != Kind.MISUSE)) {
                    throw e;
                }
                LockSupport.parkNanos(REOPENING.toNanos());
            }
        }
        throw new IOException("the tensors of '%s' keep changing, so %s was not written".formatted(wanted.set(), file));
    }

    private boolean tryInto(Path file, List<String> selectors) throws IOException {
        SetModel model = SetModel.of(node, owner, wanted.set());
        Map<String, SetTensor> views = selectors.isEmpty() ? model.tensors() : model.selectAll(selectors);
        if (views.isEmpty()) {
            throw new IOException("the set '%s' has no tensor, so %s was not written".formatted(wanted.set(), file));
        }
        Map<String, Layout> layouts = new LinkedHashMap<>();
        Map<String, Shard> boxes = new HashMap<>();
        views.forEach((name, view) -> {
            layouts.put(name, view.layout());
            boxes.put(name, view.box());
        });
        // The header has to wait for the version's metadata, but a file that cannot be written should fail first.
        TensorWriter.create(file, layouts, Map.of()).close();
        try (ScratchShards scratch = ScratchShards.in(Folders.of(file), node, Sharding.of(boxes))) {
            Map<String, String> metadata = fill(scratch.shards());
            if (hasChanged(model)) {
                return false;
            }
            try (TensorWriter writer = TensorWriter.create(file, layouts, metadata);
                    ExitHook _ = new ExitHook(writer)) {
                scratch.drainTo((name, box) ->
                        writer.append(name, requireNonNull(views.get(name)).in(box)));
                writer.commit();
            }
        }
        return true;
    }

    /** Returns the version's metadata. */
    private Map<String, String> fill(LocalShards destination) throws IOException {
        VersionSync sync = VersionSync.plan(wanted.set(), owner.toString(), destination);
        try (ProgressBar _ =
                new ProgressBar(node, Counter.BYTES_READ, destination.sharding().byteSize())) {
            StallGuard.run(
                    "a whole version of '" + wanted.set() + "' from " + owner,
                    timeout,
                    () -> node.stats().getOrDefault(Counter.BYTES_READ.label(), 0L),
                    () -> wanted.number()
                            .ifPresentOrElse(number -> sync.at(number, NO_DEADLINE), () -> sync.latest(NO_DEADLINE)));
        }
        return sync.metadata();
    }

    /** A sync would not notice that the set has gained a tensor. An owner that has left since costs no download. */
    private boolean hasChanged(SetModel model) {
        try {
            return !model.equals(SetModel.of(node, owner, wanted.set()));
        } catch (ViceroyException _) {
            return false;
        }
    }
}
