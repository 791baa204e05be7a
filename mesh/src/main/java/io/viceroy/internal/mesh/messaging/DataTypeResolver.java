package io.viceroy.internal.mesh.messaging;

import com.fasterxml.jackson.annotation.JsonCreator;
import com.fasterxml.jackson.annotation.JsonTypeInfo;
import com.fasterxml.jackson.databind.DatabindContext;
import com.fasterxml.jackson.databind.JavaType;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.cfg.MapperConfig;
import com.fasterxml.jackson.databind.jsontype.NamedType;
import com.fasterxml.jackson.databind.jsontype.PolymorphicTypeValidator;
import com.fasterxml.jackson.databind.jsontype.TypeIdResolver;
import com.fasterxml.jackson.databind.jsontype.impl.LaissezFaireSubTypeValidator;
import com.fasterxml.jackson.databind.jsontype.impl.TypeIdResolverBase;
import java.time.Duration;
import java.time.Instant;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.Stream;
import org.apache.pekko.Done;
import org.apache.pekko.actor.typed.ActorRef;
import org.jspecify.annotations.Nullable;

/**
 * Names a value's class wherever its declared type leaves that open, so that messages need no annotations. Only plain
 * data may be named. Jackson still builds the components of a named class by their declared types, whatever those are.
 */
final class DataTypeResolver extends ObjectMapper.DefaultTypeResolverBuilder {
    private static final long serialVersionUID = 1;

    /** Implementations of these interfaces are sent under the interface's name. */
    private static final List<Class<?>> FAMILIES =
            List.of(List.class, Set.class, Map.class, ActorRef.class, Done.class);

    private static final Set<Class<?>> PLAIN = Set.of(
            String.class,
            Boolean.class,
            Character.class,
            Byte.class,
            Short.class,
            Integer.class,
            Long.class,
            Float.class,
            Double.class,
            UUID.class,
            Duration.class,
            Instant.class);

    private final transient ClassLoader loader;
    private final transient Map<String, Class<?>> known = new ConcurrentHashMap<>();

    DataTypeResolver(ClassLoader loader) {
        super(ObjectMapper.DefaultTyping.JAVA_LANG_OBJECT, LaissezFaireSubTypeValidator.instance);
        this.loader = loader;
        init(JsonTypeInfo.Id.CLASS, null);
        inclusion(JsonTypeInfo.As.WRAPPER_ARRAY);
    }

    @Override
    public boolean useForType(JavaType type) {
        Class<?> raw = type.getRawClass();
        boolean isUsers = raw.getClassLoader() != null && !type.isContainerType() && !type.isEnumType();
        return raw == Object.class || (isUsers && type.isAbstract() && !FAMILIES.contains(raw));
    }

    @Override
    protected TypeIdResolver idResolver(
            MapperConfig<?> config,
            JavaType declared,
            PolymorphicTypeValidator validator,
            @Nullable Collection<NamedType> subtypes,
            boolean forWriting,
            boolean forReading) {
        return new TypeIdResolverBase(declared, config.getTypeFactory()) {
            @Override
            public String idFromValue(Object value) {
                return idFromValueAndType(value, value.getClass());
            }

            @Override
            public String idFromValueAndType(Object value, Class<?> type) {
                return nameOf(value);
            }

            @Override
            public JavaType typeFromId(DatabindContext context, String name) {
                return context.constructSpecializedType(declared, classOf(name));
            }

            @Override
            public JsonTypeInfo.Id getMechanism() {
                return JsonTypeInfo.Id.CUSTOM;
            }
        };
    }

    private String nameOf(Object value) {
        if (value instanceof Map<?, ?> map && !map.keySet().stream().allMatch(String.class::isInstance)) {
            throw new IllegalArgumentException("a map whose keys are not strings must be a component of a record");
        }
        for (Class<?> family : FAMILIES) {
            if (family.isInstance(value)) {
                return family.getName();
            }
        }
        Class<?> type = value instanceof Enum<?> constant ? constant.getDeclaringClass() : value.getClass();
        return known.computeIfAbsent(type.getName(), _ -> checked(type)).getName();
    }

    private Class<?> classOf(String name) {
        return known.computeIfAbsent(name, _ -> {
            try {
                return checked(Class.forName(name, false, loader));
            } catch (ClassNotFoundException e) {
                throw new IllegalArgumentException(name + " is not on this process's class path", e);
            }
        });
    }

    private static Class<?> checked(Class<?> type) {
        if (!isData(type)) {
            throw new IllegalArgumentException(
                    type.getName() + " is not a record, an enum or a class with a @JsonCreator");
        }
        return type;
    }

    private static boolean isData(Class<?> type) {
        if (type.isArray()) {
            return isData(type.componentType());
        }
        return type.isRecord()
                || type.isEnum()
                || type.isPrimitive()
                || PLAIN.contains(type)
                || FAMILIES.contains(type)
                || Stream.concat(Stream.of(type.getDeclaredConstructors()), Stream.of(type.getDeclaredMethods()))
                        .anyMatch(member -> member.isAnnotationPresent(JsonCreator.class));
    }
}
