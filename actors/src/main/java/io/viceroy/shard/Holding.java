package io.viceroy.shard;

import io.viceroy.wire.Shaped;
import java.util.List;
import java.util.function.BiFunction;
import java.util.function.Function;
import java.util.function.IntFunction;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * Where one rank's shards lie, here or at a peer. In memory that Viceroy lays out, each of the sharding's groups is one
 * tensor with a row for each name: a stack. Then one indexed read moves a box of all of them, and a hundred thousand
 * tensors cost a few hundred reads, keys and views.
 *
 * @param stacks one for each group, or null if the tensors lie apart
 */
record Holding<T extends Shaped<T>>(
        Sharding sharding, @Nullable List<T> stacks, Function<String, T> tensors) {
    static <T extends Shaped<T>> Holding<T> apart(Sharding sharding, Function<String, T> tensors) {
        return new Holding<>(sharding, null, tensors);
    }

    static <T extends Shaped<T>> Holding<T> stacked(Sharding sharding, IntFunction<T> stack) {
        List<T> stacks =
                IntStream.range(0, sharding.groups().size()).mapToObj(stack).toList();
        return new Holding<>(sharding, stacks, name -> {
            Sharding.Position position = sharding.position(name);
            return stacks.get(position.group()).select(0, position.row());
        });
    }

    /** The same at a peer, where a stack has no name that users know. So errors and traces get those of its tensors. */
    static <T extends Shaped<T>> Holding<T> stacked(
            Sharding sharding, IntFunction<T> stack, BiFunction<T, String, T> rename) {
        Holding<T> holding = stacked(
                sharding,
                group -> rename.apply(
                        stack.apply(group), nameOf(sharding.groups().get(group))));
        return new Holding<>(sharding, holding.stacks, name -> rename.apply(holding.tensors.apply(name), name));
    }

    private static String nameOf(Sharding.Group stack) {
        List<String> names = stack.names();
        return names.size() > 1
                ? names.getFirst() + " (stacked with " + (names.size() - 1) + " more)"
                : String.join("", names);
    }

    <U extends Shaped<U>> Holding<U> map(Function<? super T, U> convert) {
        return new Holding<>(
                sharding,
                stacks == null ? null : stacks.stream().<U>map(convert).toList(),
                tensors.andThen(convert));
    }

    /** Returns the stack that has this tensor, if there is one. */
    @Nullable
    T stackOf(String name) {
        return stacks == null ? null : stacks.get(sharding.position(name).group());
    }

    long[] rowsOf(List<String> names) {
        return names.stream().mapToLong(name -> sharding.position(name).row()).toArray();
    }
}
