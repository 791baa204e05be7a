# shellcheck shell=bash
# Sourced by the scripts that run a module's main class. They set $root to the checkout.
#
# A module is built from a copy of the sources, into a new folder under target/launch. So a build disturbs neither a
# Maven run in the checkout nor a program that was started earlier. The file "current" names the last whole build, and
# is as old as the moment that build began.

. "$root/bin/lib/java.sh"

die() {
    echo "viceroy: $1" >&2
    exit 1
}

is_current() {
    [[ -f $builds/current && -d $builds/$(<"$builds/current")/lib ]] &&
        [[ -z $(find "$root"/pom.xml "$root"/*/pom.xml "$root"/*/src/main -newer "$builds/current" -print -quit) ]]
}

build_module() {
    local module=$1 previous=
    command -v mvn >/dev/null || die "building needs Maven: install it from https://maven.apache.org"
    echo "Building Viceroy's $module..." >&2
    build=$(mktemp -d "$builds/build.XXXXXX")
    trap 'rm -rf "$build"' EXIT
    chmod 755 "$build"
    echo "${build##*/}" >"$build/current"
    mkdir "$build/source"
    (cd "$root" && tar -cf - .mvn pom.xml ./*/pom.xml ./*/src/main) | tar -xmf - -C "$build/source"
    if ! (cd "$build/source" && mvn -B -q -Dquick -Dmaven.test.skip -pl "$module" -am package \
        dependency:copy-dependencies -DincludeScope=runtime) >"$build/maven.log" 2>&1; then
        cat "$build/maven.log" >&2
        die "the build failed"
    fi
    mv "$build/source/$module/target/dependency" "$build/lib"
    mv "$build/source/$module"/target/*.jar "$build/lib"
    rm -rf "$build/source"
    set_class_path
    if declare -F after_build >/dev/null; then
        after_build
    fi
    [[ ! -f $builds/current ]] || previous=$(<"$builds/current")
    trap - EXIT
    mv "$build/current" "$builds/current"
    find "$builds" -maxdepth 1 -name 'build.*' ! -name "$previous" -mmin +60 -exec rm -rf {} +
}

# Finds the JDK, builds a module if its sources are newer, and sets $build and $class_path.
prepare() {
    find_jdk
    builds=$root/target/launch/$1
    if ! is_current; then
        mkdir -p "$builds" 2>/dev/null && [[ -w $builds ]] || die "cannot build, as $builds is not writable"
        (
            # The lock only saves work: without it, each start makes a build of its own.
            if command -v flock >/dev/null; then
                flock 9
            fi
            is_current || build_module "$1" 9>&-
        ) 9<"$builds" </dev/null
    fi
    build=$builds/$(<"$builds/current")
    set_class_path
}
