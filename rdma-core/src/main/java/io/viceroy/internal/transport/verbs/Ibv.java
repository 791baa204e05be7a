package io.viceroy.internal.transport.verbs;

import static io.viceroy.internal.linux.NativeFunction.Failure.ERROR_NUMBER;
import static io.viceroy.internal.linux.NativeFunction.Failure.MINUS_ONE;
import static io.viceroy.internal.linux.NativeFunction.Failure.NEVER;
import static io.viceroy.internal.linux.NativeFunction.Failure.NULL;
import static java.lang.foreign.MemorySegment.ofAddress;
import static java.lang.foreign.ValueLayout.ADDRESS;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static java.lang.foreign.ValueLayout.JAVA_SHORT;

import io.viceroy.internal.linux.NativeException;
import io.viceroy.internal.linux.NativeFunction;
import io.viceroy.internal.linux.NativeLibrary;
import io.viceroy.internal.memory.accelerator.DeviceMemory;
import io.viceroy.internal.transport.verbs.Abi.DeviceAttr;
import io.viceroy.internal.transport.verbs.Abi.GidEntry;
import io.viceroy.internal.transport.verbs.Abi.PortAttr;
import io.viceroy.wire.ViceroyException;
import io.viceroy.wire.ViceroyException.Kind;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemoryLayout;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.SymbolLookup;
import java.lang.invoke.MethodHandle;
import java.nio.ByteOrder;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.stream.IntStream;

/** Every call into libibverbs. Its objects are passed around as addresses, which cost nothing on the hot path. */
final class Ibv {
    /** A class of its own, so that a missing library is an error to report and not a class that cannot be used. */
    static final class Library {
        private static final NativeLibrary FILE =
                new NativeLibrary("libibverbs.so.1", "install rdma-core (ibverbs-providers)", Map.of(), Map.of());

        private Library() {}

        static SymbolLookup load() {
            SymbolLookup library = FILE.load();
            if (library.find("_ibv_query_gid_table").isEmpty()) {
                throw new ViceroyException(Kind.REFUSED, "libibverbs is too old: install rdma-core 32 or later");
            }
            return library;
        }
    }

    /** @param speaksInfiniBand true of RoCE too, but not of iWARP or EFA, whose queue pairs connect otherwise */
    record Device(long address, String name, boolean speaksInfiniBand) {}

    /** The kernel takes the table's size in 16 bits. */
    private static final int MAX_GIDS = 2047;

    private static final int USUAL_MAX_GIDS = 64;

    private static final SymbolLookup LIBRARY = Library.load();

    private static final NativeFunction GET_DEVICE_LIST = making("ibv_get_device_list", ADDRESS);
    private static final NativeFunction FREE_DEVICE_LIST =
            new NativeFunction(LIBRARY, "ibv_free_device_list", NEVER, FunctionDescriptor.ofVoid(ADDRESS));
    private static final NativeFunction OPEN_DEVICE = making("ibv_open_device", ADDRESS);
    private static final NativeFunction CLOSE_DEVICE = doing("ibv_close_device", ADDRESS);
    private static final NativeFunction QUERY_DEVICE = doing("ibv_query_device", ADDRESS, ADDRESS);
    private static final NativeFunction QUERY_PORT = doing("ibv_query_port", ADDRESS, JAVA_INT, ADDRESS);
    private static final NativeFunction QUERY_GID_TABLE = new NativeFunction(
            LIBRARY,
            "_ibv_query_gid_table",
            NEVER,
            FunctionDescriptor.of(JAVA_LONG, ADDRESS, ADDRESS, JAVA_LONG, JAVA_INT, JAVA_LONG));
    private static final NativeFunction QUERY_PKEY = new NativeFunction(
            LIBRARY,
            "ibv_query_pkey",
            MINUS_ONE,
            FunctionDescriptor.of(JAVA_INT, ADDRESS, JAVA_INT, JAVA_INT, ADDRESS));
    private static final NativeFunction ALLOC_PD = making("ibv_alloc_pd", ADDRESS);
    private static final NativeFunction DEALLOC_PD = doing("ibv_dealloc_pd", ADDRESS);
    private static final NativeFunction REG_MR =
            making("ibv_reg_mr_iova2", ADDRESS, ADDRESS, JAVA_LONG, ADDRESS, JAVA_INT);
    private static final NativeFunction REG_DMABUF_MR =
            making("ibv_reg_dmabuf_mr", ADDRESS, JAVA_LONG, JAVA_LONG, ADDRESS, JAVA_INT, JAVA_INT);
    private static final NativeFunction DEREG_MR = doing("ibv_dereg_mr", ADDRESS);
    private static final NativeFunction CREATE_COMP_CHANNEL = making("ibv_create_comp_channel", ADDRESS);
    private static final NativeFunction DESTROY_COMP_CHANNEL = doing("ibv_destroy_comp_channel", ADDRESS);
    private static final NativeFunction CREATE_CQ =
            making("ibv_create_cq", ADDRESS, JAVA_INT, ADDRESS, ADDRESS, JAVA_INT);
    private static final NativeFunction DESTROY_CQ = doing("ibv_destroy_cq", ADDRESS);
    private static final NativeFunction CREATE_QP = making("ibv_create_qp", ADDRESS, ADDRESS);
    private static final NativeFunction MODIFY_QP = doing("ibv_modify_qp", ADDRESS, ADDRESS, JAVA_INT);
    private static final NativeFunction DESTROY_QP = doing("ibv_destroy_qp", ADDRESS);
    private static final NativeFunction GET_ASYNC_EVENT = new NativeFunction(
            LIBRARY, "ibv_get_async_event", MINUS_ONE, FunctionDescriptor.of(JAVA_INT, ADDRESS, ADDRESS));
    private static final NativeFunction ACK_ASYNC_EVENT =
            new NativeFunction(LIBRARY, "ibv_ack_async_event", NEVER, FunctionDescriptor.ofVoid(ADDRESS));
    private static final NativeFunction WC_STATUS_STR = making("ibv_wc_status_str", JAVA_INT);
    private static final NativeFunction EVENT_TYPE_STR = making("ibv_event_type_str", JAVA_INT);

    // The hot path. None is a critical call: a provider may spin on a lock or enter the kernel.
    private static final MethodHandle POST_SEND =
            byPointer(FunctionDescriptor.of(JAVA_INT, JAVA_LONG, JAVA_LONG, JAVA_LONG));
    private static final MethodHandle POLL_CQ =
            byPointer(FunctionDescriptor.of(JAVA_INT, JAVA_LONG, JAVA_INT, JAVA_LONG));
    private static final MethodHandle REQ_NOTIFY_CQ = byPointer(FunctionDescriptor.of(JAVA_INT, JAVA_LONG, JAVA_INT));
    private static final MethodHandle GET_CQ_EVENT = byPointer(
                    FunctionDescriptor.of(JAVA_INT, JAVA_LONG, JAVA_LONG, JAVA_LONG))
            .bindTo(LIBRARY.findOrThrow("ibv_get_cq_event"));
    private static final MethodHandle ACK_CQ_EVENTS =
            byPointer(FunctionDescriptor.ofVoid(JAVA_LONG, JAVA_INT)).bindTo(LIBRARY.findOrThrow("ibv_ack_cq_events"));

    private Ibv() {}

    /** Passes the host's devices to a callback. A device that the callback does not open is invalid afterwards. */
    static void withDevices(Consumer<List<Device>> user) {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment count = arena.allocate(JAVA_INT);
            MemorySegment list = ofAddress(call(GET_DEVICE_LIST, VerbsErrors::opening, count))
                    .reinterpret(count.get(JAVA_INT, 0) * ADDRESS.byteSize());
            try {
                user.accept(IntStream.range(0, count.get(JAVA_INT, 0))
                        .mapToObj(i -> device(list.getAtIndex(JAVA_LONG, i)))
                        .toList());
            } finally {
                call(FREE_DEVICE_LIST, VerbsErrors::general, list);
            }
        }
    }

    private static Device device(long address) {
        MemorySegment device = Abi.Device.STRUCT.at(address);
        return new Device(
                address,
                Abi.Device.NAME.slice(device, 0).getString(0),
                Abi.Device.TRANSPORT_TYPE.get(device) == Abi.IBV_TRANSPORT_IB);
    }

    static long openDevice(Device device) {
        return call(OPEN_DEVICE, VerbsErrors::opening, ofAddress(device.address()));
    }

    static void closeDevice(long context) {
        destroy(CLOSE_DEVICE, context);
    }

    static MemorySegment queryDevice(long context, Arena arena) {
        MemorySegment attr = DeviceAttr.STRUCT.allocate(arena);
        call(QUERY_DEVICE, VerbsErrors::general, ofAddress(context), attr);
        return attr;
    }

    static MemorySegment queryPort(long context, int port, Arena arena) {
        MemorySegment attr = PortAttr.STRUCT.allocate(arena);
        call(QUERY_PORT, VerbsErrors::general, ofAddress(context), port, attr);
        return attr;
    }

    /** Returns the valid entries of all the device's ports, without the holes between them. */
    static MemorySegment queryGidTable(long context, Arena arena) {
        long entryBytes = GidEntry.STRUCT.bytes();
        long result = 0;
        // Too little room is an error like any other, and does not say how much is needed.
        for (int room : new int[] {USUAL_MAX_GIDS, MAX_GIDS}) {
            MemorySegment table = GidEntry.STRUCT.allocate(arena, room);
            result = call(QUERY_GID_TABLE, VerbsErrors::general, ofAddress(context), table, (long) room, 0, entryBytes);
            if (result >= 0) {
                return table.asSlice(0, result * entryBytes);
            }
        }
        throw VerbsErrors.general(new NativeException("ibv_query_gid_table(0x%x)".formatted(context), (int) -result));
    }

    static int queryPkey(long context, int port, int index) {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment key = arena.allocate(JAVA_SHORT);
            call(QUERY_PKEY, VerbsErrors::general, ofAddress(context), port, index, key);
            return Short.toUnsignedInt(key.get(JAVA_SHORT.withOrder(ByteOrder.BIG_ENDIAN), 0));
        }
    }

    static long allocPd(long context) {
        return call(ALLOC_PD, VerbsErrors::general, ofAddress(context));
    }

    static void deallocPd(long pd) {
        destroy(DEALLOC_PD, pd);
    }

    /** @param address the address by which the NIC refers to the first byte */
    static long regMr(long pd, MemorySegment memory, long address, int rights) {
        return call(REG_MR, VerbsErrors::pinning, ofAddress(pd), memory, memory.byteSize(), ofAddress(address), rights);
    }

    /** The kernel hands an address that is not the host's to a module such as nvidia_peermem. */
    static long regPeerMr(long pd, long memory, long bytes, long address, int rights) {
        return call(REG_MR, VerbsErrors::general, ofAddress(pd), ofAddress(memory), bytes, ofAddress(address), rights);
    }

    static long regDmabufMr(long pd, DeviceMemory.Dmabuf dmabuf, long bytes, long address, int rights) {
        return call(
                REG_DMABUF_MR,
                VerbsErrors::general,
                ofAddress(pd),
                dmabuf.offset(),
                bytes,
                ofAddress(address),
                dmabuf.descriptor(),
                rights);
    }

    static void deregMr(long mr) {
        destroy(DEREG_MR, mr);
    }

    static long createCompChannel(long context) {
        return call(CREATE_COMP_CHANNEL, VerbsErrors::general, ofAddress(context));
    }

    static void destroyCompChannel(long channel) {
        destroy(DESTROY_COMP_CHANNEL, channel);
    }

    /** @param channel zero for none */
    static long createCq(long context, int entries, long channel) {
        return call(
                CREATE_CQ,
                VerbsErrors::pinning,
                ofAddress(context),
                entries,
                MemorySegment.NULL,
                ofAddress(channel),
                0);
    }

    static void destroyCq(long cq) {
        destroy(DESTROY_CQ, cq);
    }

    /** Writes the capacities that were granted back into the attributes. */
    static long createQp(long pd, MemorySegment attr) {
        return call(CREATE_QP, VerbsErrors::pinning, ofAddress(pd), attr);
    }

    static void modifyQp(long qp, MemorySegment attr, int mask) {
        call(MODIFY_QP, VerbsErrors::connecting, ofAddress(qp), attr, mask);
    }

    static void destroyQp(long qp) {
        destroy(DESTROY_QP, qp);
    }

    /** Returns whether there was an event. The descriptor must not block. */
    static boolean getAsyncEvent(long context, MemorySegment event) {
        try {
            GET_ASYNC_EVENT.call(ofAddress(context), event);
            return true;
        } catch (NativeException e) {
            if (e.errno() == NativeException.EAGAIN) {
                return false;
            }
            throw VerbsErrors.general(e);
        }
    }

    static void ackAsyncEvent(MemorySegment event) {
        call(ACK_ASYNC_EVENT, VerbsErrors::general, event);
    }

    static String wcStatusStr(int status) {
        return text(WC_STATUS_STR, status);
    }

    static String eventTypeStr(int type) {
        return text(EVENT_TYPE_STR, type);
    }

    static void postSend(MemorySegment function, long qp, long firstRequest, long badRequestOut) throws IOException {
        int error;
        try {
            error = (int) POST_SEND.invokeExact(function, qp, firstRequest, badRequestOut);
        } catch (Throwable e) {
            throw unexpected(e);
        }
        if (error != 0) {
            throw new NativeException("ibv_post_send(0x%x)".formatted(qp), Math.abs(error));
        }
    }

    static int pollCq(MemorySegment function, long cq, int most, long completions) throws IOException {
        int count;
        try {
            count = (int) POLL_CQ.invokeExact(function, cq, most, completions);
        } catch (Throwable e) {
            throw unexpected(e);
        }
        if (count < 0) {
            throw new IOException("ibv_poll_cq(0x%x) returned %d".formatted(cq, count));
        }
        return count;
    }

    /** Returns whether it worked. */
    static boolean reqNotifyCq(MemorySegment function, long cq) {
        try {
            return (int) REQ_NOTIFY_CQ.invokeExact(function, cq, 0) == 0;
        } catch (Throwable e) {
            throw unexpected(e);
        }
    }

    /** Returns whether there was an event. The descriptor must not block. */
    static boolean getCqEvent(long channel, MemorySegment twoPointers) {
        try {
            return (int) GET_CQ_EVENT.invokeExact(channel, twoPointers.address(), twoPointers.address() + Long.BYTES)
                    == 0;
        } catch (Throwable e) {
            throw unexpected(e);
        }
    }

    static void ackCqEvent(long cq) {
        try {
            ACK_CQ_EVENTS.invokeExact(cq, 1);
        } catch (Throwable e) {
            throw unexpected(e);
        }
    }

    private static NativeFunction making(String name, MemoryLayout... parameters) {
        return new NativeFunction(LIBRARY, name, NULL, FunctionDescriptor.of(ADDRESS, parameters));
    }

    private static NativeFunction doing(String name, MemoryLayout... parameters) {
        return new NativeFunction(LIBRARY, name, ERROR_NUMBER, FunctionDescriptor.of(JAVA_INT, parameters));
    }

    private static MethodHandle byPointer(FunctionDescriptor signature) {
        return Linker.nativeLinker().downcallHandle(signature);
    }

    private static long call(
            NativeFunction function, Function<NativeException, ViceroyException> fix, Object... arguments) {
        try {
            return function.call(arguments);
        } catch (NativeException e) {
            throw fix.apply(e);
        }
    }

    private static void destroy(NativeFunction function, long object) {
        try {
            function.call(ofAddress(object));
        } catch (NativeException e) {
            // The device was removed, and the kernel has destroyed all that was on it.
            if (e.errno() != VerbsErrors.EIO) {
                throw VerbsErrors.general(e);
            }
        }
    }

    private static String text(NativeFunction function, int code) {
        return ofAddress(call(function, VerbsErrors::general, code))
                .reinterpret(Long.MAX_VALUE)
                .getString(0);
    }

    private static Error unexpected(Throwable failure) {
        return failure instanceof Error error ? error : new AssertionError("a C function throws nothing", failure);
    }
}
