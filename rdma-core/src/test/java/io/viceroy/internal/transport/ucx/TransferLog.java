package io.viceroy.internal.transport.ucx;

import static java.lang.foreign.ValueLayout.JAVA_LONG;

import io.viceroy.internal.linux.NativeFunction;
import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.SymbolLookup;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.CopyOnWriteArrayList;

/** The real libucp, but it notes each get and put. */
final class TransferLog implements SymbolLookup {
    record Call(String function, long remoteAddress, long bytes) {}

    private static final FunctionDescriptor TRANSFER =
            FunctionDescriptor.of(JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG);

    private final SymbolLookup library = Ucp.LIBRARY.load();
    private final List<Call> calls = new CopyOnWriteArrayList<>();

    List<Call> calls() {
        return calls;
    }

    @Override
    public Optional<MemorySegment> find(String name) {
        if (!Set.of("ucp_get_nbx", "ucp_put_nbx").contains(name)) {
            return library.find(name);
        }
        try {
            MethodHandle call = MethodHandles.lookup()
                    .bind(this, "call", TRANSFER.toMethodType().insertParameterTypes(0, String.class));
            return Optional.of(Linker.nativeLinker().upcallStub(call.bindTo(name), TRANSFER, Arena.global()));
        } catch (ReflectiveOperationException e) {
            throw new LinkageError("call is missing", e);
        }
    }

    long call(String name, long endpoint, long local, long bytes, long remote, long key, long parameters) {
        calls.add(new Call(name, remote, bytes));
        return NativeFunction.callAt(library.findOrThrow(name), endpoint, local, bytes, remote, key, parameters);
    }
}
