package io.viceroy.examples;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.ByteArrayOutputStream;

/** Stands in for your .onnx file: {@code y = x * weights}. The numbers are the fields' in onnx.proto. */
final class MatMulModel {
    private static final int IR_VERSION = 8;
    private static final int OPERATOR_SET = 17;
    private static final int FLOAT = 1;

    private MatMulModel() {}

    static byte[] bytes() {
        byte[] node = message(1, text(1, "x"), text(1, "weights"), text(2, "y"), text(4, "MatMul"));
        byte[] graph = message(7, node, text(2, "linear"), floats(11, "x"), floats(11, "weights"), floats(12, "y"));
        return join(number(1, IR_VERSION), graph, message(8, number(2, OPERATOR_SET)));
    }

    /** A graph's input or output, of any shape. */
    private static byte[] floats(int field, String name) {
        return message(field, text(1, name), message(2, message(1, number(1, FLOAT))));
    }

    private static byte[] text(int field, String text) {
        return message(field, text.getBytes(UTF_8));
    }

    /** Every number and length here is under 128, which Protocol Buffers writes as one byte. */
    private static byte[] number(int field, int value) {
        return new byte[] {(byte) (field << 3), (byte) value};
    }

    private static byte[] message(int field, byte[]... parts) {
        byte[] body = join(parts);
        return join(new byte[] {(byte) (field << 3 | 2), (byte) body.length}, body);
    }

    private static byte[] join(byte[]... parts) {
        ByteArrayOutputStream all = new ByteArrayOutputStream();
        for (byte[] part : parts) {
            all.writeBytes(part);
        }
        return all.toByteArray();
    }
}
