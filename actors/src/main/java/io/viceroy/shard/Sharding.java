package io.viceroy.shard;

import static io.viceroy.internal.runtime.failure.Failures.misuse;
import static java.util.Comparator.comparing;
import static java.util.Objects.requireNonNull;

import com.fasterxml.jackson.annotation.JsonAutoDetect;
import com.fasterxml.jackson.annotation.JsonAutoDetect.Visibility;
import com.fasterxml.jackson.annotation.JsonCreator;
import com.fasterxml.jackson.annotation.JsonIgnoreProperties;
import com.fasterxml.jackson.annotation.JsonValue;
import io.viceroy.internal.memory.number.Cast;
import io.viceroy.internal.text.Spelling;
import io.viceroy.wire.DType;
import io.viceroy.wire.Layout;
import io.viceroy.wire.Shaped;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.BiConsumer;
import java.util.function.BiFunction;
import java.util.stream.LongStream;
import org.jspecify.annotations.Nullable;

/**
 * What one rank holds of a model: boxes of global tensors, each under a local name. A box is of the global tensor that
 * has its local name, unless {@link #withGlobalNames} says otherwise. Immutable.
 *
 * <p>Jackson writes each distinct box once, and each name. So a few thousand tensors fit in a mesh's message. For more,
 * let each rank work out its own; readers fetch them from the ranks' nodes.
 */
@JsonAutoDetect(
        fieldVisibility = Visibility.NONE,
        getterVisibility = Visibility.NONE,
        isGetterVisibility = Visibility.NONE)
public final class Sharding {
    /** The tensors of which a rank holds the same box. Their order is that of the rows of a {@link Holding}'s stack. */
    @JsonIgnoreProperties(ignoreUnknown = true)
    record Group(Shard shard, List<String> names) {
        Group {
            requireNonNull(shard, "shard");
            names = List.copyOf(names);
        }

        Layout stackLayout() {
            return Layout.of(
                    shard.dtype(),
                    LongStream.concat(LongStream.of(names.size()), LongStream.of(shard.shape()))
                            .toArray());
        }
    }

    record Position(int group, int row) {}

    private final List<Group> groups;
    private final Map<String, Position> positions;
    private final GlobalNames globalNames;
    private final int modelTensorCount;
    private final boolean isCasting;

    /** @param modelTensorCount ignored unless it exceeds this sharding's own count */
    private Sharding(
            List<Group> groups, Map<String, List<String>> globalNames, int modelTensorCount, boolean isCasting) {
        this.isCasting = isCasting;
        this.groups = List.copyOf(groups);
        // A plan takes tensors with the same box to lie in the same stack.
        if (groups.stream().map(Group::shard).distinct().count() < groups.size()) {
            throw misuse("two groups of one rank have the same box");
        }
        this.positions = HashMap.newHashMap(
                groups.stream().mapToInt(group -> group.names.size()).sum());
        for (int group = 0; group < groups.size(); group++) {
            List<String> names = groups.get(group).names;
            for (int row = 0; row < names.size(); row++) {
                if (positions.put(names.get(row), new Position(group, row)) != null) {
                    throw misuse("'" + names.get(row) + "' has two shards on one rank");
                }
            }
        }
        this.globalNames = new GlobalNames(globalNames, positions.keySet(), this::shard);
        this.modelTensorCount = Math.max(modelTensorCount, tensorCount());
    }

    private Sharding(Sharding same, int modelTensorCount, boolean isCasting) {
        this.isCasting = isCasting;
        this.groups = same.groups;
        this.positions = same.positions;
        this.globalNames = same.globalNames;
        this.modelTensorCount = Math.max(modelTensorCount, tensorCount());
    }

    @JsonCreator(mode = JsonCreator.Mode.DELEGATING)
    private static Sharding fromJson(ShardingJson json) {
        return new Sharding(json.groups(), json.globalNames(), json.modelTensorCount(), json.casts());
    }

    @JsonValue
    ShardingJson toJson() {
        return ShardingJson.of(
                groups, globalNames.declared(), modelTensorCount > tensorCount() ? modelTensorCount : 0, isCasting);
    }

    /** Returns a sharding with a copy of the given shards, by their names. */
    public static Sharding of(Map<String, Shard> shards) {
        return new Sharding(groupsOf(requireNonNull(shards, "shards")), Map.of(), 0, false);
    }

    /**
     * Returns the whole of each of some tensors, local or remote, with their names, dtypes and shapes. Given the tensors of
     * {@link io.viceroy.file.Checkpoint#map}, it costs only the reading of the files' headers.
     */
    public static Sharding like(Map<String, ? extends Shaped<?>> tensors) {
        Map<String, Shard> wholes = new HashMap<>();
        requireNonNull(tensors, "tensors").forEach((name, tensor) -> {
            requireNonNull(tensor, () -> "the tensor '" + name + "'");
            wholes.put(name, Shard.whole(tensor.dtype(), tensor.shape()));
        });
        return of(wholes);
    }

    /**
     * Names are sorted, so that ranks and readers stack their tensors in one order, and neighbours stay neighbours. Groups
     * are sorted, so that equal shardings have equal JSON.
     */
    private static List<Group> groupsOf(Map<String, Shard> shards) {
        Map<Shard, List<String>> alike = new HashMap<>();
        shards.forEach((name, shard) -> alike.computeIfAbsent(
                        requireNonNull(shard, () -> "the shard of '" + name + "'"), _ -> new ArrayList<>())
                .add(requireNonNull(name, "a tensor's name")));
        return alike.entrySet().stream()
                .map(group -> new Group(
                        group.getKey(), group.getValue().stream().sorted().toList()))
                .sorted(comparing(group -> group.names.getFirst()))
                .toList();
    }

    /** Returns the whole of each global tensor of which some rank holds a shard, under its global name. */
    static Sharding wholeOf(List<Sharding> ranks) {
        Map<String, Shard> wholes = new LinkedHashMap<>();
        int modelTensorCount = 0;
        for (Sharding rank : ranks) {
            modelTensorCount = Math.max(modelTensorCount, rank.modelTensorCount);
            for (Group group : rank.groups) {
                Shard whole = Shard.whole(group.shard.dtype(), group.shard.globalShape());
                rank.tensorsOf(group).forEach(tensor -> wholes.putIfAbsent(tensor, whole));
            }
        }
        return new Sharding(groupsOf(wholes), Map.of(), modelTensorCount, false);
    }

    /**
     * Returns a sharding in which the given local names are boxes of the given global tensors. Other local names keep
     * theirs. Several local names may have one global name. A local name with several global names is a tied weight: a
     * publisher offers its memory under each of them, and a reader fills it from the first.
     *
     * {@snippet :
     * Sharding tied = model.withGlobalNames(Map.of("embed", List.of("embed", "lm_head")));
     * }
     */
    public Sharding withGlobalNames(Map<String, List<String>> byLocalName) {
        Map<String, List<String>> merged = new HashMap<>(globalNames.declared());
        merged.putAll(requireNonNull(byLocalName, "byLocalName"));
        Sharding named = new Sharding(groups, merged, 0, isCasting);
        // Boxes that turn out to be of one tensor make the model smaller. A new name may be one that the model had
        // already.
        int elsewhere = modelTensorCount - tensorCount();
        return new Sharding(named, (int) Math.min(modelTensorCount, (long) named.tensorCount() + elsewhere), isCasting);
    }

    /**
     * Returns an equal sharding that knows how many global tensors the whole model has, so that readers can tell when a
     * pipeline stage is missing. A sharding that {@link #map} has derived from the model knows that already.
     *
     * @param model has every global tensor that some rank holds, and no other
     */
    public Sharding partOf(Sharding model) {
        Set<String> known = requireNonNull(model, "model").globalNames.all();
        for (String tensor : globalNames.all()) {
            if (!known.contains(tensor)) {
                throw misuse("the model has no tensor '" + tensor + "'");
            }
        }
        return new Sharding(this, known.size(), isCasting);
    }

    /**
     * Returns the same shards, which also take tensors of other floating-point dtypes, by a {@linkplain
     * io.viceroy.tensor.Tensor#casting cast}. A reader casts what it syncs or restores, and a publisher what it copies into
     * its slots. Shardings that are derived from this one cast too.
     */
    public Sharding casting() {
        return new Sharding(this, modelTensorCount, true);
    }

    /**
     * Like {@link #casting()}, and gives the floating-point shards this dtype. The others, such as integers, keep theirs.
     *
     * {@snippet :
     * LocalShards mine = LocalShards.allocate(node, model.columns(rank, 2).casting(DType.BF16));
     * }
     */
    public Sharding casting(DType dtype) {
        Cast.checkTarget(dtype);
        Map<Shard, Shard> cast = new HashMap<>();
        return map((_, shard) -> cast.computeIfAbsent(shard, _ -> shard.castTo(dtype)))
                .casting();
    }

    boolean isCasting() {
        return isCasting;
    }

    /** Returns the same shards as peers are told of them. A reader that took them over must not cast unasked. */
    Sharding withoutCasts() {
        return isCasting ? new Sharding(this, modelTensorCount, false) : this;
    }

    /** Returns one of these shards as a source with the given dtype holds it, which differs only if it is cast. */
    Shard asHeldIn(DType source, Shard shard) {
        return isCasting ? shard.castTo(source) : shard;
    }

    /** Returns these shards in the dtypes in which they travel from a model that has all their tensors. */
    Sharding asSentBy(Sharding model) {
        if (!isCasting) {
            return this;
        }
        BiFunction<String, Shard, @Nullable Shard> sent =
                (name, shard) -> shard.castTo(model.shard(tensorOf(name)).dtype());
        // A relay's stacks are known by the order of its groups, which only a cast may change.
        boolean isSame = names().stream().allMatch(name -> shard(name).equals(sent.apply(name, shard(name))));
        return (isSame ? this : map(sent)).withoutCasts();
    }

    /** Returns the local names, in no promised order. */
    public Set<String> names() {
        return Collections.unmodifiableSet(positions.keySet());
    }

    /** Returns the box that is held under a local name. */
    public Shard shard(String name) {
        return groups.get(position(name).group).shard;
    }

    /** Returns the names of the global tensor of which a local name is a box: one, or more for a tied weight. */
    List<String> globalNames(String name) {
        position(name);
        return globalNames.of(name);
    }

    /** Returns the global name from which a reader fills a local name. */
    String tensorOf(String localName) {
        return globalNames.of(localName).getFirst();
    }

    /** Returns every global name under which a group's box is offered. A name may come more than once. */
    List<String> tensorsOf(Group group) {
        return globalNames.ofEach(group.names);
    }

    /** Returns a local name that holds this very box of a global tensor. There must be one. */
    String localNameOf(String tensor, Shard shard) {
        return globalNames.localNameOf(tensor, shard);
    }

    /**
     * Returns the same memory under only the global names that a reader fills it from. That is all that a reader may
     * offer to others, since the weights that it ties may differ at the source.
     */
    Sharding untied() {
        Map<String, List<String>> first = new HashMap<>();
        globalNames.declared().forEach((name, tensors) -> first.put(name, tensors.subList(0, 1)));
        return first.equals(globalNames.declared()) ? this : new Sharding(groups, first, modelTensorCount, isCasting);
    }

    /** Returns an equal sharding that knows nothing of the rest of its model. */
    Sharding alone() {
        return new Sharding(this, 0, isCasting);
    }

    /** Returns the number of global names here. */
    int tensorCount() {
        return globalNames.all().size();
    }

    /** Returns the number of global names in the whole model, as far as this sharding knows. */
    int modelTensorCount() {
        return modelTensorCount;
    }

    /** Visits each local name and its shard, on the caller's thread. */
    public void forEach(BiConsumer<String, Shard> action) {
        groups.forEach(group -> group.names.forEach(name -> action.accept(name, group.shard)));
    }

    List<Group> groups() {
        return groups;
    }

    Position position(String name) {
        Position position = positions.get(requireNonNull(name, "name"));
        if (position == null) {
            throw misuse("the sharding has no tensor '" + name + "'" + Spelling.suggestion(name, positions.keySet()));
        }
        return position;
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

    /** Applies a rule to each local name and its box. Where it returns null, the box is left out. Global names stay. */
    public Sharding map(BiFunction<String, Shard, @Nullable Shard> rule) {
        Map<String, Shard> mapped = LinkedHashMap.newLinkedHashMap(positions.size());
        forEach((name, before) -> {
            Shard shard = rule.apply(name, before);
            if (shard != null) {
                mapped.put(name, shard);
            }
        });
        Map<String, List<String>> kept = new HashMap<>(globalNames.declared());
        kept.keySet().retainAll(mapped.keySet());
        return new Sharding(groupsOf(mapped), kept, modelTensorCount, isCasting);
    }

    /** Returns the size of all the boxes together. */
    public long byteSize() {
        return groups.stream()
                .mapToLong(group -> group.shard.byteSize() * group.names.size())
                .sum();
    }

    @Override
    public boolean equals(@Nullable Object other) {
        return other instanceof Sharding that
                && isCasting == that.isCasting
                && globalNames.declared().equals(that.globalNames.declared())
                && (groups.equals(that.groups)
                        || (names().equals(that.names())
                                && names().stream().allMatch(name -> shard(name).equals(that.shard(name)))));
    }

    @Override
    public int hashCode() {
        return names().hashCode();
    }

    @Override
    public String toString() {
        return "%d shards of %d bytes in all".formatted(positions.size(), byteSize());
    }
}
