package io.viceroy.file;

import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.core.JsonToken;
import com.fasterxml.jackson.core.json.JsonReadFeature;
import io.viceroy.internal.file.FileErrors;
import io.viceroy.internal.file.ShardIndex;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashSet;
import java.util.Optional;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** Reads what the JSON files of Hugging Face's libraries say of where a folder's weights are. */
final class ModelConfigs {
    // Python writes Infinity and NaN, and accepts a key twice.
    private static final JsonFactory PYTHON_JSON = JsonFactory.builder()
            .enable(JsonReadFeature.ALLOW_NON_NUMERIC_NUMBERS)
            .build();

    private interface Selector {
        /** Returns what is wanted of a field, if anything. The parser stands at the start of its value. */
        @Nullable
        String select(String key, int depth, JsonParser value) throws IOException;
    }

    private ModelConfigs() {}

    /** Returns the file that transformers loads in place of {@code model.safetensors}. */
    static Optional<Path> explicitWeights(Path folder) throws IOException {
        Path config = folder.resolve("config.json");
        Optional<String> name =
                select(config, textOf("transformers_weights", 1)).stream().findAny();
        try {
            return name.isEmpty() ? Optional.empty() : Optional.of(ShardIndex.beside(config, name.get()));
        } catch (IOException e) {
            throw FileErrors.of(config, e);
        }
    }

    /** Returns the names of a diffusers pipeline's components, which are those of their subfolders. */
    static Set<String> pipelineComponents(Path folder) throws IOException {
        return select(
                folder.resolve("model_index.json"),
                (key, depth, value) -> depth == 1 && value.hasToken(JsonToken.START_ARRAY) ? key : null);
    }

    /** Returns the subfolders of a sentence-transformers model's modules. */
    static Set<String> modules(Path folder) throws IOException {
        return select(folder.resolve("modules.json"), textOf("path", 2));
    }

    private static Selector textOf(String wantedKey, int wantedDepth) {
        return (key, depth, value) ->
                depth == wantedDepth && key.equals(wantedKey) && value.hasToken(JsonToken.VALUE_STRING)
                        ? value.getText()
                        : null;
    }

    private static Set<String> select(Path file, Selector selector) throws IOException {
        Set<String> selected = new HashSet<>();
        if (!Files.isRegularFile(file)) {
            return selected;
        }
        try (JsonParser parser = PYTHON_JSON.createParser(Files.newInputStream(file))) {
            while (parser.nextToken() != null) {
                if (parser.hasToken(JsonToken.FIELD_NAME)) {
                    String key = parser.currentName();
                    int depth = parser.getParsingContext().getNestingDepth();
                    parser.nextToken();
                    Optional.ofNullable(selector.select(key, depth, parser)).ifPresent(selected::add);
                }
            }
            return selected;
        } catch (JsonProcessingException _) {
            // Other programs use these file names too. Whatever is passed over as a result is still named.
            return Set.of();
        } catch (IOException e) {
            throw FileErrors.of(file, e);
        }
    }
}
