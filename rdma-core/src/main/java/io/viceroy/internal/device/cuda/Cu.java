package io.viceroy.internal.device.cuda;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import io.viceroy.internal.device.VendorLibrary;
import io.viceroy.internal.linux.NativeException;
import io.viceroy.internal.linux.NativeFunction;
import io.viceroy.internal.linux.Struct;
import io.viceroy.internal.runtime.failure.Failures;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.MemoryLayout;
import java.lang.foreign.MemorySegment;
import java.util.Optional;
import java.util.stream.LongStream;

/**
 * The driver's library, and what the binding takes from {@code cuda.h}. Calls have the names that the header gives
 * them.
 */
final class Cu {
    static final int CUDA_ERROR_INVALID_VALUE = 1;
    static final int CUDA_ERROR_OUT_OF_MEMORY = 2;
    static final int CUDA_ERROR_NOT_READY = 600;
    static final int CUDA_ERROR_NOT_SUPPORTED = 801;
    static final int CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED = 900;
    static final int CUDA_ERROR_STREAM_CAPTURE_IMPLICIT = 906;
    static final int CU_MEMORYTYPE_DEVICE = 2;
    static final int CU_MEMORYTYPE_UNIFIED = 4;
    static final int CU_POINTER_ATTRIBUTE_CONTEXT = 1;
    static final int CU_POINTER_ATTRIBUTE_MEMORY_TYPE = 2;
    static final int CU_POINTER_ATTRIBUTE_SYNC_MEMOPS = 6;
    static final int CU_POINTER_ATTRIBUTE_BUFFER_ID = 7;
    static final int CU_POINTER_ATTRIBUTE_IS_MANAGED = 8;
    static final int CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL = 9;
    static final int CU_POINTER_ATTRIBUTE_RANGE_START_ADDR = 11;
    static final int CU_POINTER_ATTRIBUTE_RANGE_SIZE = 12;
    static final int CU_POINTER_ATTRIBUTE_MAPPED = 13;
    static final int CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_SUPPORTED = 116;
    static final int CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_FLUSH_WRITES_OPTIONS = 117;
    static final int CU_DEVICE_ATTRIBUTE_DMA_BUF_SUPPORTED = 124;
    static final int CU_FLUSH_GPU_DIRECT_RDMA_WRITES_OPTION_HOST = 1;
    static final int CU_FLUSH_GPU_DIRECT_RDMA_WRITES_TARGET_CURRENT_CTX = 0;
    static final int CU_FLUSH_GPU_DIRECT_RDMA_WRITES_TO_OWNER = 100;
    static final int CU_MEM_RANGE_HANDLE_TYPE_DMA_BUF_FD = 1;
    static final int CU_MEM_RANGE_FLAG_DMA_BUF_MAPPING_TYPE_PCIE = 1;
    static final int CU_MEMHOSTREGISTER_PORTABLE = 1;
    static final int CU_STREAM_NON_BLOCKING = 1;
    static final int CU_STREAM_PER_THREAD = 2;
    static final int CU_STREAM_CAPTURE_MODE_RELAXED = 2;
    static final int CU_CTX_MAP_HOST = 0x08;
    static final int CU_CTX_SYNC_MEMOPS = 0x80;
    static final int CU_MEMCPY_SRC_ACCESS_ORDER_STREAM = 1;
    static final int CU_EVENT_DISABLE_TIMING = 2;
    static final int CU_IPC_HANDLE_SIZE = 64;
    static final int CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS = 1;

    static final VendorLibrary LIBRARY =
            new VendorLibrary("libcuda.so.1", "install NVIDIA's driver, or give the container a GPU");

    private Cu() {}

    static final class Memcpy2d {
        static final Struct STRUCT = new Struct("CUDA_MEMCPY2D_st", 128);
        static final Struct.Field SRC_MEMORY_TYPE = STRUCT.field("srcMemoryType", 16, 4);
        static final Struct.Field SRC_DEVICE = STRUCT.field("srcDevice", 32, 8);
        static final Struct.Field SRC_PITCH = STRUCT.field("srcPitch", 48, 8);
        static final Struct.Field DST_MEMORY_TYPE = STRUCT.field("dstMemoryType", 72, 4);
        static final Struct.Field DST_DEVICE = STRUCT.field("dstDevice", 88, 8);
        static final Struct.Field DST_PITCH = STRUCT.field("dstPitch", 104, 8);
        static final Struct.Field WIDTH_IN_BYTES = STRUCT.field("WidthInBytes", 112, 8);
        static final Struct.Field HEIGHT = STRUCT.field("Height", 120, 8);

        private Memcpy2d() {}
    }

    static final class MemcpyAttributes {
        static final Struct STRUCT = new Struct("CUmemcpyAttributes_st", 24);
        static final Struct.Field SRC_ACCESS_ORDER = STRUCT.field("srcAccessOrder", 0, 4);

        private MemcpyAttributes() {}
    }

    static void call(String function, long... arguments) {
        check(function, LIBRARY.attempt(function, arguments));
    }

    /** Returns the status of a function that an older driver lacks, and so does not support. */
    static int attemptIfPresent(String function, long... arguments) {
        return LIBRARY.has(function) ? LIBRARY.attempt(function, arguments) : CUDA_ERROR_NOT_SUPPORTED;
    }

    /** Sets the calling thread's capture mode, and returns the one that it had. */
    static int exchangeCaptureMode(int mode) {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment exchanged = arena.allocateFrom(JAVA_INT, mode);
            call("cuThreadExchangeStreamCaptureMode", exchanged.address());
            return exchanged.get(JAVA_INT, 0);
        }
    }

    /** Calls a function whose first parameter points to its result. */
    static long get(String function, long... arguments) {
        return VendorLibrary.result(result -> call(
                function,
                LongStream.concat(LongStream.of(result), LongStream.of(arguments))
                        .toArray()));
    }

    /** Calls a function that writes a text about a device. */
    static String text(String function, long device) {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment text = arena.allocate(256);
            call(function, text.address(), text.byteSize() - 1, device);
            return text.getString(0);
        }
    }

    /** The one call that takes a struct by value. */
    static long openIpcHandle(byte[] handle) {
        String name = "cuIpcOpenMemHandle_v2";
        MemoryLayout struct = MemoryLayout.structLayout(MemoryLayout.sequenceLayout(CU_IPC_HANDLE_SIZE, JAVA_BYTE));
        NativeFunction open = new NativeFunction(
                _ -> Optional.of(LIBRARY.function(name)),
                name,
                NativeFunction.Failure.NEVER,
                FunctionDescriptor.of(JAVA_INT, JAVA_LONG, struct, JAVA_INT));
        return VendorLibrary.result(address -> {
            try (Arena arena = Arena.ofConfined()) {
                check(name, (int)
                        open.call(address, arena.allocateFrom(JAVA_BYTE, handle), CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS));
            } catch (NativeException e) {
                throw Failures.typed(e, Kind.REFUSED);
            }
        });
    }

    /** Returns false if the driver has turned a call down, so that a plainer one may work. Other failures throw. */
    static boolean isAccepted(String function, int status) {
        if (status == CUDA_ERROR_INVALID_VALUE || status == CUDA_ERROR_NOT_SUPPORTED) {
            return false;
        }
        check(function, status);
        return true;
    }

    static void check(String function, int status) {
        if (status != 0) {
            long name = VendorLibrary.result(text -> {
                int _ = LIBRARY.attempt("cuGetErrorName", status, text);
            });
            throw new ViceroyException(
                    status == CUDA_ERROR_OUT_OF_MEMORY ? Kind.OUT_OF_RESOURCES : Kind.REFUSED,
                    function + ": " + (name == 0 ? "error " + status : NativeFunction.text(name)));
        }
    }
}
