package io.viceroy.fuzz;

import static io.viceroy.fuzz.Parser.check;
import static java.nio.charset.StandardCharsets.UTF_8;

import io.viceroy.internal.text.Printable;
import io.viceroy.wire.DType;
import io.viceroy.wire.Layout;
import io.viceroy.wire.RemoteTensor;
import io.viceroy.wire.ViceroyException;
import java.util.List;
import java.util.stream.Stream;

/** NumPy's subscripts. Those of one input, which semicolons part, are applied each to the result of the last. */
final class Slices implements Parser {
    private static final List<RemoteTensor> WHOLES = Stream.concat(
                    Layouts.SAMPLES.stream(), Stream.of(Layout.of(DType.U8, 1L << 30, 1L << 29)))
            .map(Handles::of)
            .toList();

    @Override
    public List<byte[]> seeds() {
        return Stream.of("0:128, 4:", "...", "-1, ..., ::-2", "1:,;::-1;0", "-9223372036854775808::9223372036854775807")
                .map(text -> text.getBytes(UTF_8))
                .toList();
    }

    @Override
    public boolean accepts(byte[] input) {
        String[] subscripts = new String(input, UTF_8).split(";", 4);
        boolean accepted = false;
        for (RemoteTensor whole : WHOLES) {
            accepted |= accepts(whole, subscripts);
        }
        return accepted;
    }

    private static boolean accepts(RemoteTensor whole, String[] subscripts) {
        RemoteTensor view = whole;
        for (String subscript : subscripts) {
            Layout before = view.layout();
            try {
                view = view.slice(subscript);
            } catch (ViceroyException refusal) {
                String message = refusal.getMessage();
                check(refusal.kind() == ViceroyException.Kind.MISUSE, "a bad slice is misuse");
                check(Printable.of(message).equals(message), "a refusal is printable");
                check(
                        !refusal.reason().startsWith("this view")
                                || before.dtype().bits() < Byte.SIZE,
                        "no slice strays");
                return false;
            }
            check(view.layout().elementCount() <= before.elementCount(), "a slice adds no elements");
            Layouts.checkWithin(view.layout(), before.endByte());
        }
        return true;
    }
}
