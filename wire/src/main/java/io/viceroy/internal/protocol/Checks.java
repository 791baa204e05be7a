package io.viceroy.internal.protocol;

import io.viceroy.internal.text.Address;
import java.util.HexFormat;
import java.util.List;

/** The checks that messages make of their fields, whether built here or decoded. */
final class Checks {
    private Checks() {}

    static void range(String field, long value, long least, long most) {
        if (value < least || value > most) {
            throw new IllegalArgumentException("%s is %d, not within %d..%d".formatted(field, value, least, most));
        }
    }

    static void hex(String field, String value, int bytes) {
        if (value.length() != 2 * bytes || !value.chars().allMatch(HexFormat::isHexDigit)) {
            throw new IllegalArgumentException(field + " is not " + bytes + " bytes in hexadecimal");
        }
    }

    static void name(String name) {
        range("the length of name", name.length(), 1, Protocol.MAX_NAME_LENGTH);
    }

    static void address(String address) {
        Address _ = Address.parse(address);
    }

    static <T> List<T> items(String field, List<T> values) {
        range("the size of " + field, values.size(), 0, Protocol.MAX_ITEMS);
        return List.copyOf(values);
    }
}
