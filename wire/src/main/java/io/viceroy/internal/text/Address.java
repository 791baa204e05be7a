package io.viceroy.internal.text;

import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** A node's address, written {@code host:port} or {@code [v6]:port}. */
public record Address(String host, int port) {
    /** Only a host with a colon stands in brackets, so that what is read can be written and read again. */
    private static final Pattern FORM = Pattern.compile(
            "(?:\\[(?=[^\\]]*:)([0-9a-fA-F:.]{2,45}(?:%[\\w.-]{1,32})?)]|([\\w.-]{1,253})):([0-9]{1,5})");

    /** @throws IllegalArgumentException if the text is no address */
    public static Address parse(String text) {
        Matcher form = FORM.matcher(text);
        if (!form.matches() || Integer.parseInt(form.group(3)) > 65_535) {
            throw new IllegalArgumentException("'" + text + "' is not an address of the form HOST:PORT");
        }
        return new Address(form.group(1) != null ? form.group(1) : form.group(2), Integer.parseInt(form.group(3)));
    }

    @Override
    public String toString() {
        return (host.contains(":") ? "[" + host + "]" : host) + ":" + port;
    }
}
