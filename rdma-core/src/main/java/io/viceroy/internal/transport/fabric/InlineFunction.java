package io.viceroy.internal.transport.fabric;

import io.viceroy.internal.linux.NativeFunction;
import io.viceroy.internal.linux.Struct;
import io.viceroy.wire.ViceroyException;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.Locale;
import java.util.stream.LongStream;

/**
 * A call that libfabric's headers define inline: it goes through a table of functions that its object points to. All
 * these entries exist in libfabric 1.17.
 */
enum InlineFunction {
    CLOSE("fid", "ops", 16, "fi_ops", "close", 8),
    BIND("fid", "ops", 16, "fi_ops", "bind", 16),
    CONTROL("fid", "ops", 16, "fi_ops", "control", 24),
    OPEN_OPS("fid", "ops", 16, "fi_ops", "ops_open", 32),
    DOMAIN("fid_fabric", "ops", 24, "fi_ops_fabric", "domain", 8),
    EQ_OPEN("fid_fabric", "ops", 24, "fi_ops_fabric", "eq_open", 24),
    TRYWAIT("fid_fabric", "ops", 24, "fi_ops_fabric", "trywait", 40),
    AV_OPEN("fid_domain", "ops", 24, "fi_ops_domain", "av_open", 8),
    CQ_OPEN("fid_domain", "ops", 24, "fi_ops_domain", "cq_open", 16),
    ENDPOINT("fid_domain", "ops", 24, "fi_ops_domain", "endpoint", 24),
    MR_REGATTR("fid_domain", "mr", 32, "fi_ops_mr", "regattr", 24),
    AV_INSERT("fid_av", "ops", 24, "fi_ops_av", "insert", 8),
    CQ_READ("fid_cq", "ops", 24, "fi_ops_cq", "read", 8),
    CQ_READERR("fid_cq", "ops", 24, "fi_ops_cq", "readerr", 24),
    EQ_READERR("fid_eq", "ops", 24, "fi_ops_eq", "readerr", 16),
    SETOPT("fid_ep", "ops", 24, "fi_ops_ep", "setopt", 24),
    GETNAME("fid_ep", "cm", 32, "fi_ops_cm", "getname", 16),
    READMSG("fid_ep", "rma", 48, "fi_ops_rma", "readmsg", 24),
    WRITEMSG("fid_ep", "rma", 48, "fi_ops_rma", "writemsg", 48);
    @SuppressWarnings("ImmutableEnumChecker") // Records of strings and numbers.
    private final Struct.Field table, entry;

    InlineFunction(
            String object, String member, int memberOffset, String functions, String function, int functionOffset) {
        table = new Struct(object, memberOffset + Long.BYTES).field(member, memberOffset, Long.BYTES);
        entry = new Struct(functions, functionOffset + Long.BYTES).field(function, functionOffset, Long.BYTES);
    }

    /** Returns the two members that lead to the function, for a test to compare with the headers. */
    List<Struct.Field> route() {
        return List.of(table, entry);
    }

    MemorySegment functionOf(long object) {
        long functions = table.get(table.struct().at(object));
        return MemorySegment.ofAddress(entry.get(entry.struct().at(functions)));
    }

    /** Calls it off the hot path, and returns its result, which is negative for an error. */
    int attempt(long object, long... arguments) {
        long[] all = LongStream.concat(LongStream.of(object), LongStream.of(arguments))
                .toArray();
        return (int) NativeFunction.callAt(functionOf(object), all);
    }

    /** @throws ViceroyException with the library's message, if it fails */
    int on(long object, long... arguments) {
        return Fi.check(toString(), attempt(object, arguments));
    }

    @Override
    public String toString() {
        return "fi_" + name().toLowerCase(Locale.ROOT);
    }
}
