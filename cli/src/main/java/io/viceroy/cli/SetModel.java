package io.viceroy.cli;

import io.viceroy.Viceroy;
import io.viceroy.internal.text.Address;
import io.viceroy.internal.text.Spelling;
import io.viceroy.shard.VersionSync;
import io.viceroy.wire.ViceroyException;
import java.io.IOException;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;

/** The global tensors of a set, sorted by name. */
record SetModel(String set, Map<String, SetTensor> tensors) implements Catalog<SetTensor> {
    static SetModel of(Viceroy node, Address owner, String set) {
        Map<String, SetTensor> tensors = new TreeMap<>();
        VersionSync.model(node, set, owner.toString()).forEach((name, whole) -> tensors.put(name, SetTensor.of(whole)));
        return new SetModel(set, tensors);
    }

    @Override
    public Optional<SetTensor> find(String name) {
        return Optional.ofNullable(tensors.get(name));
    }

    @Override
    public SetTensor lookup(String name) {
        return find(name)
                .orElseThrow(() -> new ViceroyException(
                        ViceroyException.Kind.NOT_FOUND,
                        "the set '%s' has no tensor '%s'%s".formatted(set, name, suggestion(name))));
    }

    private String suggestion(String name) {
        return name.equals(set) || name.startsWith(set + "@")
                ? WantedVersion.suggestion(name)
                : Spelling.suggestion(name, tensors.keySet());
    }

    @Override
    public Map<String, SetTensor> matching(String pattern) throws IOException {
        return NamePattern.matching(pattern, tensors, "the set '" + set + "'");
    }
}
