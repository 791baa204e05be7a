# shellcheck shell=bash
# Sourced by the scripts in bin/ that run programs of the module integration-tests.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
source "$root/bin/lib/jdk.sh"

# Compiles all modules and their tests, and sets `test_java` to a java command with the class path of integration-tests.
# That names a copy of the classes in $scratch, a folder that lasts until the script ends, so other builds may go on.
build_tests() {
    find_jdk
    command -v mvn >/dev/null || {
        echo "Maven is missing: install it from https://maven.apache.org or 'apt install maven'" >&2
        exit 1
    }
    local flags=(--enable-native-access=ALL-UNNAMED --sun-misc-unsafe-memory-access=allow)
    MAVEN_OPTS="${flags[*]} ${MAVEN_OPTS:-}" mvn --batch-mode --quiet --file "$root/pom.xml" -Dquick \
        test-compile dependency:build-classpath -Dmdep.outputFile=target/classpath >&2

    scratch=$(mktemp -d)
    trap 'rm -rf "$scratch"' EXIT
    local entries entry classpath= copies=0
    IFS=: read -ra entries <<<"$root/integration-tests/target/test-classes:$(<"$root/integration-tests/target/classpath")"
    for entry in "${entries[@]}"; do
        if [[ $entry == "$root"/* && -e $entry ]]; then
            cp -R "$entry" "$scratch/$((++copies))-${entry##*/}"
            entry=$scratch/$copies-${entry##*/}
        fi
        classpath+=${classpath:+:}$entry
    done
    test_java=("$JAVA_HOME/bin/java" "${flags[@]}" "-Dtest.root=$root" -cp "$classpath")
}
