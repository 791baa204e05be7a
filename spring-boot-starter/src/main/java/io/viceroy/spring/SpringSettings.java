package io.viceroy.spring;

import com.typesafe.config.ConfigFactory;
import com.typesafe.config.ConfigValue;
import com.typesafe.config.ConfigValueType;
import io.viceroy.Viceroy;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.springframework.boot.context.properties.bind.Bindable;
import org.springframework.boot.context.properties.bind.Binder;
import org.springframework.boot.context.properties.source.ConfigurationPropertyName;
import org.springframework.boot.context.properties.source.ConfigurationPropertySource;
import org.springframework.boot.context.properties.source.ConfigurationPropertySources;
import org.springframework.boot.context.properties.source.IterableConfigurationPropertySource;
import org.springframework.core.env.Environment;
import org.springframework.core.env.SystemEnvironmentPropertySource;

/** Reads a node's settings from Spring's properties, in any spelling that Spring takes. */
final class SpringSettings {
    private static final ConfigurationPropertyName PREFIX = ConfigurationPropertyName.of("viceroy");

    private SpringSettings() {}

    /** Returns them by their keys under {@code viceroy}. Unknown keys are among them, for the node to refuse. */
    static Map<String, Object> of(Environment environment) {
        Binder binder = Binder.get(environment);
        Map<String, Object> settings = new HashMap<>();
        Set<Map.Entry<String, ConfigValue>> known = ConfigFactory.parseResources(
                        Viceroy.class.getClassLoader(), "reference.conf")
                .getConfig("viceroy")
                .entrySet();
        for (Map.Entry<String, ConfigValue> setting : known) {
            Bindable<?> type = setting.getValue().valueType() == ConfigValueType.LIST
                    ? Bindable.listOf(String.class)
                    : Bindable.of(String.class);
            binder.bind(PREFIX.append(setting.getKey()), type).ifBound(value -> settings.put(setting.getKey(), value));
        }

        List<ConfigurationPropertyName> knownNames =
                known.stream().map(setting -> PREFIX.append(setting.getKey())).toList();
        for (ConfigurationPropertySource source : ConfigurationPropertySources.get(environment)) {
            // Variables such as VICEROY_TOKEN, and those that Kubernetes sets for a service, are no settings.
            if (source instanceof IterableConfigurationPropertySource names
                    && !(source.getUnderlyingSource() instanceof SystemEnvironmentPropertySource)) {
                names.stream()
                        .filter(PREFIX::isAncestorOf)
                        .filter(name ->
                                knownNames.stream().noneMatch(key -> key.equals(name) || key.isAncestorOf(name)))
                        .forEach(name -> settings.put(
                                name.subName(1).toString(),
                                binder.bind(name, Bindable.of(String.class)).orElse("")));
            }
        }
        return settings;
    }
}
