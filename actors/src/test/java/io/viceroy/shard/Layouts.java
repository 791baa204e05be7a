package io.viceroy.shard;

import io.viceroy.wire.DType;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.stream.Stream;

/** A random model, laid over some ranks with no gap, and what a reader wants of it. */
record Layouts(Sharding model, List<Sharding> source, Sharding reader) {
    private static final List<DType> DTYPES =
            List.of(DType.U8, DType.BF16, DType.F32, DType.I64, DType.F4, DType.F6_E2M3);

    private static final String TIED = "-tied";

    private record Entry(List<String> globalNames, Shard shard) {}

    /** Half of them have global names. */
    static Layouts random(Random random, int ranks) {
        return random.nextBoolean() ? plain(random, ranks) : withGlobalNames(random, ranks);
    }

    /** Returns random contents for each global name, the same for tied ones. */
    Map<String, NaiveTensor> contents(Random random) {
        Map<String, NaiveTensor> untied = new HashMap<>();
        Map<String, NaiveTensor> contents = new HashMap<>();
        model.forEach((name, whole) -> contents.put(
                name, untied.computeIfAbsent(name.replace(TIED, ""), _ -> new NaiveTensor(whole, random))));
        return contents;
    }

    /** Each rank holds the boxes of up to two, some tensors are tied, and the reader takes some tensors twice. */
    private static Layouts withGlobalNames(Random random, int ranks) {
        Layouts plain = plain(random, ranks + random.nextInt(ranks + 1));
        Map<String, List<String>> ties = new HashMap<>();
        Map<String, Shard> model = new HashMap<>();
        plain.model.forEach((name, whole) -> {
            ties.put(name, random.nextInt(3) == 0 ? List.of(name, name + TIED) : List.of(name));
            ties.get(name).forEach(each -> model.put(each, whole));
        });
        List<List<Entry>> source =
                Stream.<List<Entry>>generate(ArrayList::new).limit(ranks).toList();
        for (int part = 0; part < plain.source.size(); part++) {
            List<Entry> rank = source.get(part % ranks);
            plain.source.get(part).forEach((name, shard) -> rank.add(new Entry(ties.get(name), shard)));
        }
        List<Entry> reader = new ArrayList<>();
        plain.reader.forEach((name, shard) -> {
            reader.add(new Entry(ties.get(name).reversed(), shard));
            if (random.nextInt(3) == 0) {
                reader.add(new Entry(List.of(name), random.nextBoolean() ? shard : boxIn(random, model.get(name))));
            }
        });
        return new Layouts(
                Sharding.of(model),
                source.stream().map(rank -> underLocalNames(random, rank)).toList(),
                underLocalNames(random, reader));
    }

    /** The local names are those of other global tensors, as a rule. */
    private static Sharding underLocalNames(Random random, List<Entry> entries) {
        Collections.shuffle(entries, random);
        Map<String, Shard> shards = new HashMap<>();
        Map<String, List<String>> globalNames = new HashMap<>();
        for (Entry entry : entries) {
            String name = "t" + shards.size();
            shards.put(name, entry.shard);
            globalNames.put(name, entry.globalNames);
        }
        return Sharding.of(shards).withGlobalNames(globalNames);
    }

    private static Layouts plain(Random random, int ranks) {
        Map<String, Shard> model = new HashMap<>();
        List<Map<String, Shard>> source =
                Stream.<Map<String, Shard>>generate(HashMap::new).limit(ranks).toList();
        Map<String, Shard> reader = new HashMap<>();
        for (int kinds = random.nextInt(1, 4); kinds > 0; kinds--) {
            Shard whole = whole(random);
            List<Shard> held = cover(random, whole, ranks);
            for (int alike = random.nextInt(1, 4); alike > 0; alike--) {
                String name = "t" + model.size();
                model.put(name, whole);
                if (random.nextInt(3) == 0) {
                    Collections.shuffle(held, random);
                }
                for (int rank = 0; rank < ranks; rank++) {
                    if (held.get(rank) != null) {
                        source.get(rank).put(name, held.get(rank));
                    }
                }
                if (random.nextInt(8) > 0) {
                    reader.put(name, boxIn(random, whole));
                }
            }
        }
        return new Layouts(Sharding.of(model), source.stream().map(Sharding::of).toList(), Sharding.of(reader));
    }

    private static Shard whole(Random random) {
        DType dtype = DTYPES.get(random.nextInt(DTYPES.size()));
        long[] shape = new long[random.nextInt(dtype.bits() < Byte.SIZE ? 1 : 0, 5)];
        for (int dimension = 0; dimension < shape.length; dimension++) {
            shape[dimension] =
                    random.nextInt(30) == 0 ? 0 : random.nextInt(1, 9) * step(dtype, dimension, shape.length);
        }
        return Shard.whole(dtype, shape);
    }

    /** Cuts a tensor up unevenly. The other ranks get a replica, a box that overlaps at random, or null for nothing. */
    private static List<Shard> cover(Random random, Shard whole, int ranks) {
        List<Shard> held = new ArrayList<>(List.of(whole));
        for (int cuts = whole.rank() == 0 ? 0 : random.nextInt(ranks); cuts > 0; cuts--) {
            Shard box = held.remove(random.nextInt(held.size()));
            int dimension = random.nextInt(box.rank());
            long at = position(random, box, dimension);
            held.add(box.slice(dimension, 0, at));
            held.add(box.slice(dimension, at, box.size(dimension)));
        }
        while (held.size() < ranks) {
            held.add(
                    switch (random.nextInt(3)) {
                        case 0 -> held.get(random.nextInt(held.size()));
                        case 1 -> boxIn(random, whole);
                        default -> null;
                    });
        }
        Collections.shuffle(held, random);
        return held;
    }

    private static Shard boxIn(Random random, Shard whole) {
        Shard box = whole;
        for (int dimension = 0; dimension < whole.rank(); dimension++) {
            if (random.nextBoolean()) {
                long one = position(random, whole, dimension);
                long other = position(random, whole, dimension);
                box = box.slice(dimension, Math.min(one, other), Math.max(one, other));
            }
        }
        return box;
    }

    private static long position(Random random, Shard box, int dimension) {
        long step = step(box.dtype(), dimension, box.rank());
        return random.nextLong(box.size(dimension) / step + 1) * step;
    }

    /** Four packed elements are whole bytes. */
    private static long step(DType dtype, int dimension, int rank) {
        return dtype.bits() < Byte.SIZE && dimension == rank - 1 ? 4 : 1;
    }
}
