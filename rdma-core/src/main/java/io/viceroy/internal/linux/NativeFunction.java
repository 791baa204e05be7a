package io.viceroy.internal.linux;

import static java.lang.foreign.ValueLayout.JAVA_INT;

import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemoryLayout.PathElement;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.StructLayout;
import java.lang.foreign.SymbolLookup;
import java.lang.invoke.MethodHandle;
import java.util.Arrays;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/**
 * A C function off the hot path. It is linked at its first call, since each new signature costs milliseconds, and it
 * reports a failure with its name, its arguments and the meaning of {@code errno}. Thread-safe.
 *
 * <p>A call boxes its arguments. A hot path keeps a {@code static final} method handle of its own instead.
 */
public final class NativeFunction {
    /** How a function says that it failed. */
    public enum Failure {
        NEVER,
        /** It returns -1 and sets {@code errno}. */
        MINUS_ONE,
        /** It returns a null pointer and sets {@code errno}. */
        NULL,
        /** It returns the error's number, of either sign, or else -1 and sets {@code errno}. Zero is success. */
        ERROR_NUMBER
    }

    private static final StructLayout CALL_STATE = Linker.Option.captureStateLayout();
    private static final long ERRNO_OFFSET = CALL_STATE.byteOffset(PathElement.groupElement("errno"));

    private final SymbolLookup library;
    private final String name;
    private final Failure failure;
    private final FunctionDescriptor signature;
    private final Linker.Option[] options;
    private volatile @Nullable MethodHandle handle;

    public NativeFunction(
            SymbolLookup library,
            String name,
            Failure failure,
            FunctionDescriptor signature,
            Linker.Option... options) {
        this.library = library;
        this.name = name;
        this.failure = failure;
        this.signature = signature;
        this.options = Arrays.copyOf(options, options.length + 1);
        this.options[options.length] = Linker.Option.captureCallState("errno");
    }

    public static NativeFunction libc(
            String name, Failure failure, FunctionDescriptor signature, Linker.Option... options) {
        return new NativeFunction(Linker.nativeLinker().defaultLookup(), name, failure, signature, options);
    }

    /** Returns whether the library has this function. Calling one that it lacks fails with {@code ENOSYS}. */
    public boolean exists() {
        return library.find(name).isPresent();
    }

    /**
     * Calls the function. A {@link String} is passed as a C string that lives as long as the call.
     *
     * @return the integer or the address that it returned, or zero if it returns nothing
     */
    public long call(Object... arguments) throws NativeException {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment state = arena.allocate(CALL_STATE);
            Object[] passed = new Object[arguments.length + 1];
            passed[0] = state;
            for (int i = 0; i < arguments.length; i++) {
                passed[i + 1] = arguments[i] instanceof String text ? arena.allocateFrom(text) : arguments[i];
            }
            long result = invoke(linked(), passed);
            if (!isFailure(result)) {
                return result;
            }
            boolean returned = failure == Failure.ERROR_NUMBER && result != -1;
            throw new NativeException(
                    describe(arguments), returned ? (int) Math.abs(result) : state.get(JAVA_INT, ERRNO_OFFSET));
        }
    }

    private boolean isFailure(long result) {
        return switch (failure) {
            case NEVER -> false;
            case MINUS_ONE -> result == -1;
            case NULL -> result == 0;
            case ERROR_NUMBER -> result != 0;
        };
    }

    private MethodHandle linked() throws NativeException {
        MethodHandle linked = handle;
        if (linked == null) {
            MemorySegment address =
                    library.find(name).orElseThrow(() -> new NativeException(name, NativeException.ENOSYS));
            linked = Linker.nativeLinker().downcallHandle(address, signature, options);
            handle = linked;
        }
        return linked;
    }

    private static long invoke(MethodHandle function, Object[] arguments) {
        try {
            return switch (function.invokeWithArguments(arguments)) {
                case Number number -> number.longValue();
                case MemorySegment pointer -> pointer.address();
                case null, default -> 0;
            };
        } catch (RuntimeException | Error e) {
            throw e;
        } catch (Throwable e) {
            throw new AssertionError("a C function throws nothing", e);
        }
    }

    private String describe(Object[] arguments) {
        return Arrays.stream(arguments)
                .map(argument -> switch (argument) {
                    case String text -> '"' + text + '"';
                    case MemorySegment pointer -> "0x" + Long.toHexString(pointer.address());
                    default -> argument.toString();
                })
                .collect(Collectors.joining(", ", name + "(", ")"));
    }
}
