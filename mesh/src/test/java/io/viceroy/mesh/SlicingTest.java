package io.viceroy.mesh;

import static io.viceroy.mesh.Rig.expect;
import static org.assertj.core.api.Assertions.assertThat;

import io.viceroy.wire.ViceroyException.Kind;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import net.jqwik.api.Arbitraries;
import net.jqwik.api.Arbitrary;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.Provide;
import org.junit.jupiter.api.Test;

/** Views are held against members that know their own coordinates. */
class SlicingTest {
    @Provide
    Arbitrary<ValueMesh<Map<String, Integer>>> meshes() {
        return Arbitraries.integers()
                .between(1, 5)
                .list()
                .ofMinSize(1)
                .ofMaxSize(4)
                .map(SlicingTest::counted);
    }

    private static ValueMesh<Map<String, Integer>> counted(List<Integer> sizes) {
        MeshShape shape = MeshShape.POINT;
        List<Map<String, Integer>> members = List.of(Map.of());
        for (int i = 0; i < sizes.size(); i++) {
            String dimension = "d" + i;
            int size = sizes.get(i);
            shape = shape.by(dimension, size);
            members = members.stream()
                    .flatMap(outer -> IntStream.range(0, size).mapToObj(coordinate -> {
                        Map<String, Integer> member = new LinkedHashMap<>(outer);
                        member.put(dimension, coordinate);
                        return member;
                    }))
                    .toList();
        }
        return ValueMesh.of(shape, members);
    }

    private static String anyDimension(Mesh<?> mesh, Random random) {
        return "d" + random.nextInt(mesh.shape().dimensions().size());
    }

    @Property(tries = 200)
    void ranksAndCoordinatesAgree(@ForAll("meshes") ValueMesh<Map<String, Integer>> mesh) {
        MeshShape shape = mesh.shape();
        for (int rank = 0; rank < mesh.size(); rank++) {
            int[] coordinates =
                    mesh.get(rank).values().stream().mapToInt(each -> each).toArray();
            assertThat(shape.rank(coordinates)).isEqualTo(rank);
            for (String dimension : shape.dimensions()) {
                assertThat(shape.coordinate(rank, dimension))
                        .isEqualTo(mesh.get(rank).get(dimension));
            }
        }
        assertThat(MeshShape.parse(shape.toString())).isEqualTo(shape);
    }

    @Property(tries = 300)
    void aSliceKeepsItsMembersInOrder(@ForAll("meshes") ValueMesh<Map<String, Integer>> mesh, @ForAll Random random) {
        String dimension = anyDimension(mesh, random);
        int from = random.nextInt(mesh.shape().size(dimension));
        int to = random.nextInt(from, mesh.shape().size(dimension)) + 1;
        int step = random.nextInt(1, 4);
        List<Integer> kept =
                Stream.iterate(from, each -> each < to, each -> each + step).toList();

        var slice = mesh.slice(dimension, from, to, step);

        assertThat(slice.values())
                .isEqualTo(mesh.values().stream()
                        .filter(member -> kept.contains(member.get(dimension)))
                        .toList());
        assertThat(slice.shape().dimensions()).isEqualTo(mesh.shape().dimensions());
        for (int index = 0; index < kept.size(); index++) {
            assertThat(slice.select(dimension, index)).isEqualTo(mesh.select(dimension, kept.get(index)));
        }
        assertThat(slice.select(dimension, 0).shape().dimensions()).doesNotContain(dimension);
    }

    @Property(tries = 200)
    void aSplitDimensionCountsAsTheWholeDid(
            @ForAll("meshes") ValueMesh<Map<String, Integer>> mesh, @ForAll Random random) {
        String dimension = anyDimension(mesh, random);
        int size = mesh.shape().size(dimension);
        int inner = size % 2 == 0 ? 2 : size;
        int coordinate = random.nextInt(size);

        var split = mesh.split(dimension, MeshShape.of("outer", size / inner).by("inner", inner));

        assertThat(split.select("outer", coordinate / inner).select("inner", coordinate % inner))
                .isEqualTo(mesh.select(dimension, coordinate));
    }

    @Property(tries = 200)
    void flatteningAndRenamingCanBeUndone(
            @ForAll("meshes") ValueMesh<Map<String, Integer>> whole, @ForAll Random random) {
        String dimension = anyDimension(whole, random);
        var mesh = whole.slice(dimension, 0, whole.shape().size(dimension), 2);

        assertThat(mesh.flatten("all").shape()).isEqualTo(MeshShape.of("all", mesh.size()));
        assertThat(mesh.flatten("all").split("all", mesh.shape())).isEqualTo(mesh);
        assertThat(mesh.rename(dimension, "other").select("other", 0)).isEqualTo(mesh.select(dimension, 0));
        assertThat(mesh.rename(dimension, "other").rename("other", dimension)).isEqualTo(mesh);
    }

    @Test
    void whatDoesNotFitIsRefused() {
        var mesh = counted(List.of(2, 4));
        assertThat(expect(Kind.MISUSE, () -> mesh.select("gpus", 0)))
                .hasMessage("there is no dimension gpus in (d0=2, d1=4)");
        expect(Kind.MISUSE, () -> mesh.select("d0", 2));
        expect(Kind.MISUSE, () -> mesh.select("d0", Integer.MAX_VALUE));
        expect(Kind.MISUSE, () -> mesh.slice("d1", 2, 2));
        expect(Kind.MISUSE, () -> mesh.slice("d1", -1, 2));
        expect(Kind.MISUSE, () -> mesh.slice("d1", 0, 2, 0));
        expect(Kind.MISUSE, () -> mesh.split("d1", MeshShape.parse("a=3, b=2")));
        expect(Kind.MISUSE, () -> mesh.rename("d1", "d0"));
        expect(Kind.MISUSE, () -> mesh.member(8));
        expect(Kind.MISUSE, () -> mesh.shape().rank(1));
        expect(Kind.MISUSE, () -> mesh.shape().rank(0, 4));
        expect(Kind.MISUSE, () -> ValueMesh.of(mesh.shape(), List.of(1)));
        for (String text : List.of("gpus", "gpus=0", "gpus=-1", "a=1,", "a=1, a=2", "a b=1", "a=65536, b=65536")) {
            expect(Kind.MISUSE, () -> MeshShape.parse(text));
        }
    }
}
