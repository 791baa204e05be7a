package io.viceroy.testing;

import static java.util.stream.Collectors.joining;
import static org.assertj.core.api.Assertions.assertThat;

import io.viceroy.internal.linux.Struct;
import java.io.IOException;
import java.lang.reflect.Field;
import java.lang.reflect.Modifier;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/**
 * Holds a native binding against the real headers, by compiling and running a C program. It finds the binding's
 * constants by reflection, so none can be forgotten: a number that C does not know by its name fails to compile.
 */
public final class CProbe {
    private record Claim(String expression, long value) {}

    private final List<String> headers;
    private final Map<String, String> expressions = new HashMap<>();
    private final List<String> flags = new ArrayList<>();
    private final List<Claim> extra = new ArrayList<>();

    private CProbe(List<String> headers) {
        this.headers = headers;
    }

    public static CProbe including(String... headers) {
        return new CProbe(List.of(headers));
    }

    /** Looks for the headers in this folder first. */
    public CProbe from(Path include) {
        flags.add("-I" + include);
        return this;
    }

    /** Says what a constant is in C, where that is not its own name. */
    public CProbe where(String constant, String expression) {
        expressions.put(constant, expression);
        return this;
    }

    /** Says how much of a struct the binding declares, where that is only its beginning. */
    public CProbe sizeOf(String struct, String expression) {
        return where("struct " + struct, expression);
    }

    /** Checks these members too, whatever the sizes of their structs. */
    public CProbe and(List<Struct.Field> members) {
        members.forEach(member -> extra.addAll(claims("", member)));
        return this;
    }

    /** Checks every constant number, {@link Struct} and {@link Struct.Field} of these classes and those inside them. */
    public void check(Path scratch, Class<?>... bindings) throws IOException, IllegalAccessException {
        Needs.command("gcc");
        List<Claim> claims = new ArrayList<>(extra);
        for (Class<?> binding : bindings) {
            collect(binding, claims);
        }
        assertThat(claims).isNotEmpty();

        Path source = Files.writeString(scratch.resolve("probe.c"), program(claims));
        String probe = scratch.resolve("probe").toString();
        Command.of("gcc", "-D_GNU_SOURCE", "-o", probe, source.toString())
                .with(flags)
                .run();
        assertThat(claims.stream().map(claim -> claim.expression() + " = " + claim.value()))
                .containsExactlyElementsOf(Command.of(probe).run().lines().toList());
    }

    private void collect(Class<?> binding, List<Claim> claims) throws IllegalAccessException {
        for (Field constant : binding.getDeclaredFields()) {
            if (Modifier.isStatic(constant.getModifiers())) {
                constant.setAccessible(true);
                claims.addAll(claims(constant.getName(), constant.get(null)));
            }
        }
        for (Class<?> inner : binding.getDeclaredClasses()) {
            collect(inner, claims);
        }
    }

    private List<Claim> claims(String name, Object constant) {
        return switch (constant) {
            case Number number -> List.of(new Claim(expressions.getOrDefault(name, name), number.longValue()));
            case Struct(String struct, long bytes) ->
                List.of(new Claim(expressions.getOrDefault("struct " + struct, "sizeof(" + type(struct) + ")"), bytes));
            case Struct.Field(Struct struct, String path, long offset, int bytes) ->
                List.of(
                        new Claim("offsetof(%s, %s)".formatted(type(struct.name()), path), offset),
                        new Claim("sizeof(((%s *) 0)->%s)".formatted(type(struct.name()), path), bytes));
            case null, default -> List.of();
        };
    }

    /** Some structs have only a typedef's name. */
    private static String type(String struct) {
        return struct.endsWith("_t") ? struct : "struct " + struct;
    }

    private String program(List<Claim> claims) {
        return """
                #include <stddef.h>
                #include <stdio.h>
                %s
                #define SHOW(expression) printf("%%s = %%lld\\n", #expression, (long long) (expression))
                int main(void) {
                %s
                }
                """.formatted(
                headers.stream().map(header -> "#include <" + header + ">").collect(joining("\n")),
                claims.stream()
                        .map(claim -> "SHOW(" + claim.expression() + ");")
                        .collect(joining("\n")));
    }
}
