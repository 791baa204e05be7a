package io.viceroy.file;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.stream.Collectors.joining;

import io.viceroy.internal.file.FileErrors;
import io.viceroy.internal.file.Streams;
import io.viceroy.wire.DType;
import io.viceroy.wire.Layout;
import io.viceroy.wire.ViceroyException;
import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Arrays;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * The start of a {@code .npy} file: a magic string, a version, a length, and that much of a Python dictionary.
 *
 * @param layout the row-major layout of the array, whatever the order in the file
 */
record NpyHeader(Layout layout, ByteOrder order, boolean fortranOrder, long dataOffset) {
    private static final byte[] MAGIC = "\u0093NUMPY".getBytes(ISO_8859_1);
    private static final int ALIGNMENT = 64;

    /** What version 1 can hold. Only the field names of records need more. */
    private static final int MAX_DICTIONARY_BYTES = 0xFFFF;

    private static final Pattern DESCR = field("descr", "\\[|\\(|['\"][^'\"]*['\"]");
    private static final Pattern FORTRAN_ORDER = field("fortran_order", "True|False");
    private static final Pattern SHAPE = field("shape", "\\([^()]*\\)");
    private static final Pattern TYPE = Pattern.compile("['\"]([<>|=]?)(.*)['\"]", Pattern.DOTALL);

    /** Reads a header, and checks that its array fills the rest of a file of the given size. */
    static NpyHeader read(InputStream in, long fileBytes) throws IOException {
        if (!Arrays.equals(Streams.next(in, MAGIC.length).array(), MAGIC)) {
            throw new IOException("not a .npy file: it lacks NumPy's magic string");
        }
        int version = Byte.toUnsignedInt(Streams.next(in, 2).get());
        if (version < 1 || version > 3) {
            throw new IOException("it has .npy version " + version + ", and only 1 to 3 are known");
        }
        ByteBuffer length = Streams.next(in, version == 1 ? Short.BYTES : Integer.BYTES);
        long textBytes = version == 1 ? length.getChar() : Integer.toUnsignedLong(length.getInt());
        if (textBytes > MAX_DICTIONARY_BYTES) {
            throw new NotATensorException("its header of " + textBytes + " bytes is too long to describe a tensor");
        }
        String text = new String(Streams.next(in, (int) textBytes).array(), version == 3 ? UTF_8 : ISO_8859_1);
        NpyHeader header = parse(text, MAGIC.length + 2L + length.capacity() + textBytes);
        Streams.checkSize(header.dataOffset, header.layout.byteSize(), fileBytes);
        return header;
    }

    /** Returns a header of version 1 for row-major, little-endian elements. */
    static byte[] encode(Layout layout) throws IOException {
        String code = code(layout.dtype())
                .orElseThrow(() -> new IOException("NumPy has no dtype for " + layout + ": use .safetensors"));
        String sizes = Arrays.stream(layout.shape()).mapToObj(Long::toString).collect(joining(", "));
        String text = "{'descr': '%s%s', 'fortran_order': False, 'shape': (%s%s), }"
                .formatted(layout.dtype().bits() == Byte.SIZE ? "|" : "<", code, sizes, layout.rank() == 1 ? "," : "");
        int prefixBytes = MAGIC.length + 2 + Short.BYTES;
        int bytes = Math.ceilDiv(prefixBytes + text.length() + 1, ALIGNMENT) * ALIGNMENT;
        String padded = text + " ".repeat(bytes - prefixBytes - text.length() - 1) + "\n";
        return ByteBuffer.allocate(bytes)
                .order(ByteOrder.LITTLE_ENDIAN)
                .put(MAGIC)
                .put(new byte[] {1, 0})
                .putShort((short) padded.length())
                .put(padded.getBytes(ISO_8859_1))
                .array();
    }

    private static NpyHeader parse(String text, long dataOffset) throws IOException {
        Matcher type = TYPE.matcher(value(DESCR, "descr", text));
        if (!type.matches()) {
            throw new NotATensorException("it holds records (a structured dtype), not a tensor");
        }
        DType dtype = dtype(type.group(1), type.group(2));
        ByteOrder order = switch (type.group(1)) {
            case ">" -> ByteOrder.BIG_ENDIAN;
            case "<" -> ByteOrder.LITTLE_ENDIAN;
            default -> ByteOrder.nativeOrder();
        };
        boolean fortranOrder = value(FORTRAN_ORDER, "fortran_order", text).equals("True");
        String shape = value(SHAPE, "shape", text);
        try {
            return new NpyHeader(Layout.of(dtype, sizes(shape)), order, fortranOrder, dataOffset);
        } catch (NumberFormatException e) {
            throw new IOException("its shape " + FileErrors.quoted(shape) + " is not a tuple of sizes", e);
        } catch (ViceroyException e) {
            throw new IOException(e.reason(), e);
        }
    }

    private static long[] sizes(String tuple) {
        String items = tuple.substring(1, tuple.length() - 1).strip();
        if (items.isEmpty()) {
            return new long[0];
        }
        // Python 2 marked long integers with an L.
        return Arrays.stream(items.replaceFirst(",$", "").split(",", -1))
                .mapToLong(size -> Long.parseLong(size.strip().replaceFirst("L$", "")))
                .toArray();
    }

    private static DType dtype(String order, String code) throws NotATensorException {
        // NumPy has no bfloat16. ml_dtypes saves it as two raw bytes with a byte order, which truly raw bytes lack.
        if (code.equals("V2") && (order.equals("<") || order.equals(">"))) {
            return DType.BF16;
        }
        return Arrays.stream(DType.values())
                .filter(each -> code(each).equals(Optional.of(code)))
                .findFirst()
                .orElseThrow(() -> new NotATensorException(
                        "its dtype %s is %s".formatted(FileErrors.quoted(code), describe(code))));
    }

    private static String describe(String code) {
        return switch (code) {
            case "c16" -> "complex128, which no tensor can be: save it as complex64, or as its view('float64')";
            case "V2" -> "raw bytes: if they are bfloat16, save its view(ml_dtypes.bfloat16), or use safetensors";
            case "V1", "f1" -> "raw bytes, or a float8 or narrower type that the file does not name: use safetensors";
            case "f12", "f16", "c24", "c32" -> "a long double, which no tensor can be: save it as float64 or complex64";
            case String _ when code.startsWith("O") -> "pickled Python objects, not a tensor";
            case String _ when code.startsWith("U") || code.startsWith("S") -> "text, not a tensor";
            case String _ when code.startsWith("M") || code.startsWith("m") -> "dates or times: save them as int64";
            default -> "not one that a tensor can have";
        };
    }

    private static Optional<String> code(DType dtype) {
        Optional<String> kind = switch (dtype) {
            case BOOL -> Optional.of("b");
            case I8, I16, I32, I64 -> Optional.of("i");
            case U8, U16, U32, U64 -> Optional.of("u");
            case F16, F32, F64 -> Optional.of("f");
            case C64 -> Optional.of("c");
            default -> Optional.empty();
        };
        return kind.map(letter -> letter + dtype.bits() / Byte.SIZE);
    }

    private static Pattern field(String key, String value) {
        return Pattern.compile("['\"]" + key + "['\"]\\s*:\\s*(" + value + ")");
    }

    private static String value(Pattern field, String key, String text) throws IOException {
        Matcher found = field.matcher(text);
        if (!found.find()) {
            throw new IOException("its header has no valid '" + key + "'");
        }
        return found.group(1);
    }
}
