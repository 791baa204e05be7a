package io.viceroy.shard;

import static io.viceroy.internal.runtime.failure.Failures.misuse;

import io.viceroy.internal.memory.number.Cast;
import io.viceroy.tensor.Tensor;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;
import java.util.stream.Collectors;

/** Fills a rank's shards from whole tensors. */
final class Restore {
    private static final int MAX_LISTED = 32;

    private Restore() {}

    static void fill(Holding<Tensor> destination, Map<String, ? extends Tensor> wholes) {
        Sharding sharding = destination.sharding();
        Map<String, Tensor> boxes = new LinkedHashMap<>();
        Set<String> mismatches = new TreeSet<>();
        sharding.forEach((name, shard) -> {
            // Checkpoints often keep a tied weight under only one of its names.
            String tensor = sharding.globalNames(name).stream()
                    .filter(wholes::containsKey)
                    .findFirst()
                    .orElse(sharding.tensorOf(name));
            Tensor whole = wholes.get(tensor);
            if (whole == null) {
                mismatches.add("'%s' is missing".formatted(tensor));
                return;
            }
            Shard held = sharding.asHeldIn(whole.dtype(), shard);
            if (whole.dtype() != held.dtype() || !Arrays.equals(whole.shape(), shard.globalShape())) {
                mismatches.add("'%s' is %s%s, not %s%s"
                        .formatted(
                                tensor,
                                whole.dtype(),
                                Arrays.toString(whole.shape()),
                                shard.global(),
                                Cast.hint(whole.dtype(), held.dtype(), "sharding.casting()")));
            } else {
                boxes.put(name, held.in(whole));
            }
        });
        if (!mismatches.isEmpty()) {
            throw misuse("the tensors do not fit the shards, so nothing was restored: " + listed(mismatches));
        }
        boxes.forEach((name, box) -> destination.tensors().apply(name).casting().copyFrom(box));
    }

    private static String listed(Set<String> mismatches) {
        String first = mismatches.stream().limit(MAX_LISTED).collect(Collectors.joining("; "));
        return mismatches.size() > MAX_LISTED ? first + "; and " + (mismatches.size() - MAX_LISTED) + " more" : first;
    }
}
