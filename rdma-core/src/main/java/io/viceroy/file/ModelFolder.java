package io.viceroy.file;

import io.viceroy.internal.file.FileErrors;
import io.viceroy.internal.file.ShardIndex;
import java.io.IOException;
import java.nio.file.DirectoryIteratorException;
import java.nio.file.DirectoryStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Chooses a folder's tensor files as Hugging Face's libraries would, and says why it passes over each of the others. */
final class ModelFolder {
    /** What transformers and diffusers call a model's weights. */
    private static final List<String> MODEL_NAMES = List.of("model", "diffusion_pytorch_model");

    /** Other names have dots for other reasons too, so only the usual variants are known in them. */
    private static final Pattern USUAL_VARIANT = Pattern.compile("(?s)(.*)\\.(?:fp8|fp16|bf16|fp32|ema|non_ema)");

    private static final Pattern OTHER_FORMAT = Pattern.compile("(?i)\\.(bin|pt|pth|ckpt|distcp|pkl|gguf|ggml|onnx"
            + "|onnx_data|h5|hdf5|keras|pb|tflite|msgpack|ot|mlmodel|pdparams|nemo|flashpack)$");

    /** Deep enough for any model's layout, and a bound on cycles of links. */
    private static final int MAX_DEPTH = 6;

    /** A tensor file or an index, and what goes before its tensors' names. */
    record Choice(Path file, String prefix) {}

    private record Listing(List<Path> files, List<Path> subfolders) {}

    private final @Nullable String variant;
    private final List<Choice> chosen = new ArrayList<>();
    private final Map<Path, String> others = new LinkedHashMap<>();
    private boolean hasVariant;

    ModelFolder(Path folder, @Nullable String variant) throws IOException {
        this.variant = variant;
        Listing listing = list(folder);
        Set<String> pipeline = ModelConfigs.pipelineComponents(folder);
        if (listing.subfolders.stream().anyMatch(each -> pipeline.contains(nameOf(each)))) {
            // Beside a pipeline's components lie copies of them for other programs.
            noteAll(listing.files, "the components that model_index.json lists come first");
            chooseComponents(listing.subfolders, pipeline);
        } else {
            choose(folder, listing.files, "");
            chooseComponents(listing.subfolders, ModelConfigs.modules(folder));
        }
    }

    boolean hasVariant() {
        return hasVariant;
    }

    List<Choice> chosen() {
        return chosen;
    }

    /** Returns each tensor file that was not chosen, with the reason. A chosen index may yet name some of them. */
    Map<Path, String> others() {
        return others;
    }

    private void chooseComponents(List<Path> subfolders, Set<String> components) throws IOException {
        for (Path subfolder : subfolders) {
            if (components.contains(nameOf(subfolder))) {
                Listing listing = list(subfolder);
                choose(subfolder, listing.files, nameOf(subfolder) + ".");
                listing.subfolders.forEach(deeper -> noteSubfolder(deeper, 2));
            } else {
                noteSubfolder(subfolder, 1);
            }
        }
    }

    private void choose(Path folder, List<Path> files, String prefix) throws IOException {
        List<Path> weights = weightsAmong(folder, files);
        // An index lists every file of its model.
        boolean indexed = weights.stream().anyMatch(ShardIndex::isIndex);
        List<Path> picked = Stream.concat(weights.stream(), files.stream().filter(file -> !indexed && isNumpy(file)))
                .sorted()
                .toList();
        noteAll(files, weights.isEmpty() ? "" : nameOf(weights.getFirst()) + " comes first");
        for (Path file : picked) {
            chosen.add(new Choice(file, prefix));
            others.remove(file);
        }
    }

    private List<Path> weightsAmong(Path folder, List<Path> files) throws IOException {
        Map<String, WeightFiles> groups = WeightFiles.byName(files);
        Optional<WeightFiles> asked = variant == null ? Optional.empty() : model(groups, "." + variant);
        if (asked.isPresent()) {
            hasVariant = true;
            return asked.get().choose();
        }
        Optional<Path> explicit = ModelConfigs.explicitWeights(folder);
        if (explicit.isPresent()) {
            return List.of(explicit.get());
        }
        List<Path> weights = new ArrayList<>();
        for (WeightFiles group : model(groups, "").map(List::of).orElseGet(() -> withoutModel(groups))) {
            weights.addAll(group.choose());
        }
        return weights;
    }

    private static Optional<WeightFiles> model(Map<String, WeightFiles> groups, String suffix) {
        return MODEL_NAMES.stream()
                .flatMap(name -> Stream.ofNullable(groups.get(name + suffix)))
                .findFirst();
    }

    /** A folder with no model of the usual name stands for its indexes, or else for all its files. */
    private static List<WeightFiles> withoutModel(Map<String, WeightFiles> groups) {
        List<WeightFiles> originals = groups.values().stream()
                .filter(group -> {
                    Matcher name = USUAL_VARIANT.matcher(group.name());
                    return !name.matches() || !groups.containsKey(name.group(1));
                })
                .toList();
        List<WeightFiles> indexed =
                originals.stream().filter(WeightFiles::hasIndex).toList();
        return indexed.isEmpty() ? originals : indexed;
    }

    private void noteSubfolder(Path folder, int depth) {
        if (depth > MAX_DEPTH) {
            return;
        }
        try {
            Listing listing = list(folder);
            noteAll(listing.files, "its subfolder is not a listed component of the model");
            listing.subfolders.forEach(deeper -> noteSubfolder(deeper, depth + 1));
        } catch (IOException _) {
            others.put(folder, "this subfolder cannot be listed");
        }
    }

    private void noteAll(List<Path> files, String reason) {
        for (Path file : files) {
            if (Format.of(file).isPresent() || ShardIndex.isIndex(file)) {
                others.put(file, reason);
            } else if (OTHER_FORMAT.matcher(nameOf(file)).find()) {
                others.put(file, "only .safetensors, .npy and .npz files are read");
            }
        }
    }

    private static Listing list(Path folder) throws IOException {
        Listing listing = new Listing(new ArrayList<>(), new ArrayList<>());
        // Among hidden files are macOS's resource forks, which keep the endings of their originals.
        try (DirectoryStream<Path> visible =
                Files.newDirectoryStream(folder, path -> !nameOf(path).startsWith("."))) {
            visible.forEach(path -> (Files.isDirectory(path) ? listing.subfolders : listing.files).add(path));
        } catch (IOException e) {
            throw FileErrors.of(folder, e);
        } catch (DirectoryIteratorException e) {
            throw FileErrors.of(folder, new IOException(e.getMessage(), e));
        }
        listing.files.sort(null);
        listing.subfolders.sort(null);
        return listing;
    }

    private static boolean isNumpy(Path file) {
        return Format.of(file).filter(format -> format != Format.SAFETENSORS).isPresent();
    }

    private static String nameOf(Path path) {
        return path.getFileName().toString();
    }
}
