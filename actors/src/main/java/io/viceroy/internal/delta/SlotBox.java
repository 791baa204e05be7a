package io.viceroy.internal.delta;

import io.viceroy.wire.Layout;
import java.util.List;

/**
 * A box that a publisher holds of a global tensor.
 *
 * @param inSlot where it lies in each slot
 */
public record SlotBox(String tensor, Layout global, Box box, Layout inSlot) {
    /** Says which parts a set has, given where the tensors of its drafts lie. */
    public interface Lister {
        /** For a set whose tensors are whole, and are read under their own names. */
        Lister WHOLE = (name, inSlot) -> List.of(new SlotBox(
                name,
                Layout.of(inSlot.dtype(), inSlot.shape()),
                new Box(new long[inSlot.rank()], inSlot.shape()),
                inSlot));

        List<SlotBox> partsOf(String name, Layout inSlot);
    }
}
