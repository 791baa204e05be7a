package io.viceroy.shard;

import static io.viceroy.internal.runtime.Failures.misuse;
import static java.util.Objects.requireNonNull;

import com.fasterxml.jackson.annotation.JsonAutoDetect;
import com.fasterxml.jackson.annotation.JsonAutoDetect.Visibility;
import com.fasterxml.jackson.annotation.JsonCreator;
import com.fasterxml.jackson.annotation.JsonIgnoreProperties;
import com.fasterxml.jackson.annotation.JsonProperty;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.BiFunction;
import org.jspecify.annotations.Nullable;

/**
 * What one rank holds of a model: a box of each of some named tensors. Immutable.
 *
 * <p>Jackson writes each distinct box once, and each name. So a few thousand tensors fit in a mesh's message. For more,
 * let each rank work out its own; readers fetch them from the ranks' nodes.
 */
@JsonAutoDetect(
        fieldVisibility = Visibility.NONE,
        getterVisibility = Visibility.NONE,
        isGetterVisibility = Visibility.NONE)
@JsonIgnoreProperties(ignoreUnknown = true)
public final class Sharding {
    /** The tensors of which a rank holds the same box. */
    @JsonIgnoreProperties(ignoreUnknown = true)
    record Group(Shard shard, List<String> names) {}

    private final Map<String, Shard> shards;

    private Sharding(Map<String, Shard> shards) {
        this.shards = Collections.unmodifiableMap(shards);
    }

    public static Sharding of(Map<String, Shard> shards) {
        return new Sharding(shards).map((_, shard) -> shard);
    }

    /** Returns the whole of each tensor of which some rank holds a shard. */
    static Sharding wholeOf(List<Sharding> ranks) {
        Map<String, Shard> any = new LinkedHashMap<>();
        ranks.forEach(rank -> any.putAll(rank.shards));
        return new Sharding(any).map((_, shard) -> Shard.whole(shard.dtype(), shard.globalShape()));
    }

    @JsonCreator(mode = JsonCreator.Mode.PROPERTIES)
    private static Sharding ofGroups(@JsonProperty(value = "groups", required = true) List<Group> groups) {
        Map<String, Shard> shards = new LinkedHashMap<>();
        for (Group group : groups) {
            for (String name : group.names) {
                if (shards.put(requireNonNull(name, "name"), requireNonNull(group.shard, "shard")) != null) {
                    throw misuse("'" + name + "' has two shards on one rank");
                }
            }
        }
        return new Sharding(shards);
    }

    @JsonProperty
    private List<Group> groups() {
        Map<Shard, Group> groups = new LinkedHashMap<>();
        shards.forEach((name, shard) -> groups.computeIfAbsent(shard, _ -> new Group(shard, new ArrayList<>()))
                .names
                .add(name));
        return List.copyOf(groups.values());
    }

    /** Returns the boxes by their tensors' names, in no promised order. */
    public Map<String, Shard> shards() {
        return shards;
    }

    /** {@linkplain Shard#split Splits} the first dimension of every tensor. Scalars are replicated. */
    public Sharding rows(int index, int count) {
        return split(0, index, count);
    }

    /** {@linkplain Shard#split Splits} the second dimension of every tensor. Vectors and scalars are replicated. */
    public Sharding columns(int index, int count) {
        return split(1, index, count);
    }

    private Sharding split(int dimension, int index, int count) {
        Shard.checkPart(index, count);
        Map<Shard, Shard> parts = new HashMap<>();
        return map((_, shard) -> dimension < shard.rank()
                ? parts.computeIfAbsent(shard, _ -> shard.split(dimension, index, count))
                : shard);
    }

    /** Applies a rule to each tensor's name and box. Where it returns null, the tensor is left out. */
    public Sharding map(BiFunction<String, Shard, @Nullable Shard> rule) {
        Map<String, Shard> mapped = LinkedHashMap.newLinkedHashMap(shards.size());
        // Equal boxes become one object, which saves memory and makes planning compare them at a glance.
        Map<Shard, Shard> distinct = new HashMap<>();
        shards.forEach((name, before) -> {
            Shard shard = rule.apply(requireNonNull(name, "name"), requireNonNull(before, name));
            if (shard != null) {
                mapped.put(name, distinct.computeIfAbsent(shard, _ -> shard));
            }
        });
        return new Sharding(mapped);
    }

    public long byteSize() {
        return shards.values().stream().mapToLong(Shard::byteSize).sum();
    }

    @Override
    public boolean equals(@Nullable Object other) {
        return other instanceof Sharding that && shards.equals(that.shards);
    }

    @Override
    public int hashCode() {
        return shards.hashCode();
    }

    @Override
    public String toString() {
        return "%d shards of %d bytes in all".formatted(shards.size(), byteSize());
    }
}
