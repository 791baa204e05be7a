package io.viceroy.shard;

import static io.viceroy.internal.runtime.failure.Failures.misuse;
import static java.util.Objects.requireNonNull;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Function;

/** Which global tensors a {@link Sharding}'s local names are boxes of. A local name that is its own costs nothing here. */
final class GlobalNames {
    private record Box(String tensor, Shard shard) {}

    private final Map<String, List<String>> declared = new HashMap<>();
    private final Map<Box, String> localNames = new HashMap<>();
    private final Set<String> all;

    GlobalNames(Map<String, List<String>> byLocalName, Set<String> names, Function<String, Shard> shards) {
        byLocalName.forEach((name, tensors) -> declare(name, shards.apply(name), tensors));
        all = declared.isEmpty() ? names : checkedTensors(names, shards);
    }

    private void declare(String name, Shard shard, List<String> given) {
        List<String> tensors = List.copyOf(requireNonNull(given, () -> "the global names of '" + name + "'"));
        if (tensors.isEmpty() || Set.copyOf(tensors).size() < tensors.size()) {
            throw misuse("'%s' needs one or more distinct global names, not %s".formatted(name, tensors));
        }
        if (!tensors.equals(List.of(name))) {
            declared.put(name, tensors);
            tensors.forEach(tensor -> localNames.put(new Box(tensor, shard), name));
        }
    }

    private Set<String> checkedTensors(Set<String> names, Function<String, Shard> shards) {
        Map<String, String> firstLocalNames = new HashMap<>();
        for (String name : names) {
            for (String tensor : of(name)) {
                String other = firstLocalNames.putIfAbsent(tensor, name);
                if (other != null && !shards.apply(other).isOfSameTensorAs(shards.apply(name))) {
                    throw misuse("'%s' is %s to the shard '%s', but %s to the shard '%s'"
                            .formatted(
                                    tensor,
                                    shards.apply(other).global(),
                                    other,
                                    shards.apply(name).global(),
                                    name));
                }
            }
        }
        return firstLocalNames.keySet();
    }

    /** Returns the global names of the local names that have any but their own. */
    Map<String, List<String>> declared() {
        return declared;
    }

    Set<String> all() {
        return all;
    }

    List<String> of(String localName) {
        List<String> tensors = declared.get(localName);
        return tensors == null ? List.of(localName) : tensors;
    }

    List<String> ofEach(List<String> names) {
        return declared.isEmpty()
                ? names
                : names.stream().flatMap(name -> of(name).stream()).toList();
    }

    String localNameOf(String tensor, Shard shard) {
        return declared.isEmpty() ? tensor : localNames.getOrDefault(new Box(tensor, shard), tensor);
    }
}
