package io.viceroy.benchmark.program;

import static java.lang.foreign.ValueLayout.ADDRESS;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.SymbolLookup;
import java.lang.invoke.MethodHandle;
import java.nio.file.Path;

/** {@code PlainGather LIBRARY BYTES}: the loop of {@code plain_gather.c}, over the rows that a {@link Client} gathers. */
public final class PlainGather {
    private final MethodHandle mapShared;
    private final MethodHandle gather;
    private final MemorySegment table;

    private PlainGather(SymbolLookup library, long tableBytes) {
        Linker linker = Linker.nativeLinker();
        mapShared = linker.downcallHandle(library.findOrThrow("map_shared"), FunctionDescriptor.of(ADDRESS, JAVA_LONG));
        gather = linker.downcallHandle(
                library.findOrThrow("gather"),
                FunctionDescriptor.ofVoid(ADDRESS, ADDRESS, ADDRESS, JAVA_LONG, JAVA_LONG));
        table = map(tableBytes);
        Words.fill(table, 0);
    }

    public static void main(String[] arguments) throws IOException {
        PlainGather program = new PlainGather(
                SymbolLookup.libraryLookup(Path.of(arguments[0]), Arena.global()), Long.parseLong(arguments[1]));
        Dialogue.answer((_, numbers) -> program.prepare((int) numbers[0], numbers[1]));
    }

    private Trial prepare(int count, long rowBytes) {
        long[] rows = Trials.randomRows(count, table.byteSize() / rowBytes);
        MemorySegment indexes = Arena.ofAuto().allocateFrom(JAVA_LONG, rows);
        MemorySegment destination = map(count * rowBytes);
        return Trials.gathering(
                destination, rows, rowBytes, () -> call(gather, destination, table, indexes, (long) count, rowBytes));
    }

    private MemorySegment map(long bytes) {
        MemorySegment memory = (MemorySegment) call(mapShared, bytes);
        if (memory.address() == -1) {
            throw new IllegalStateException("cannot map " + bytes + " bytes");
        }
        return memory.reinterpret(bytes);
    }

    private static Object call(MethodHandle function, Object... arguments) {
        try {
            return function.invokeWithArguments(arguments);
        } catch (Throwable e) {
            throw new IllegalStateException(e);
        }
    }
}
