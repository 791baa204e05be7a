package io.viceroy.manual;

import static org.assertj.core.api.Assertions.assertThat;

import com.sun.source.tree.ClassTree;
import com.sun.source.tree.CompilationUnitTree;
import com.sun.source.tree.MethodTree;
import com.sun.source.tree.ModifiersTree;
import com.sun.source.tree.Tree;
import com.sun.source.util.DocTrees;
import com.sun.source.util.JavacTask;
import com.sun.source.util.TreePath;
import io.viceroy.testing.Needs;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import javax.lang.model.element.Modifier;
import javax.tools.JavaCompiler;
import javax.tools.StandardJavaFileManager;
import javax.tools.ToolProvider;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class ApiCommentsTest {
    private static final Pattern THREADING = Pattern.compile("(?i)thread|immutable");

    private final List<String> faults = new ArrayList<>();
    private DocTrees trees;

    @ParameterizedTest
    @ValueSource(strings = {"wire", "rdma-core", "actors", "mesh", "spring-boot-starter"})
    void everyMemberIsExplainedAndEveryTypeSaysWhichThreadsMayUseIt(String module) throws IOException {
        JavaCompiler compiler = ToolProvider.getSystemJavaCompiler();
        Path root = Needs.projectRoot().resolve(module).resolve("src/main/java");
        try (Stream<Path> all = Files.walk(root);
                StandardJavaFileManager files = compiler.getStandardFileManager(null, null, null)) {
            List<Path> api = all.filter(file ->
                            file.toString().endsWith(".java") && !file.startsWith(root.resolve("io/viceroy/internal")))
                    .toList();
            assertThat(api).isNotEmpty();
            JavacTask task =
                    (JavacTask) compiler.getTask(null, files, null, null, null, files.getJavaFileObjectsFromPaths(api));
            trees = DocTrees.instance(task);
            for (CompilationUnitTree unit : task.parse()) {
                unit.getTypeDecls().forEach(type -> check(new TreePath(new TreePath(unit), type)));
            }
        }
        assertThat(faults).isEmpty();
    }

    private void check(TreePath path) {
        String comment = trees.getDocComment(path);
        String file =
                Path.of(path.getCompilationUnit().getSourceFile().getName()).getFileName() + ": ";
        Tree parent = path.getParentPath().getLeaf();
        if (path.getLeaf() instanceof ClassTree type && isVisible(type.getModifiers(), parent)) {
            boolean needsThreading = parent instanceof CompilationUnitTree && type.getKind() != Tree.Kind.ENUM;
            if (comment == null
                    || (needsThreading && !THREADING.matcher(comment).find())) {
                faults.add(file + type.getSimpleName());
            }
            type.getMembers().forEach(member -> check(new TreePath(path, member)));
        } else if (path.getLeaf() instanceof MethodTree method
                && isVisible(method.getModifiers(), parent)
                && comment == null
                && !method.getModifiers().toString().contains("@Override")) {
            faults.add(file + method.getName() + "(" + method.getParameters() + ")");
        }
    }

    private static boolean isVisible(ModifiersTree modifiers, Tree parent) {
        return parent.getKind() == Tree.Kind.INTERFACE
                ? !modifiers.getFlags().contains(Modifier.PRIVATE)
                : modifiers.getFlags().contains(Modifier.PUBLIC)
                        || modifiers.getFlags().contains(Modifier.PROTECTED);
    }
}
