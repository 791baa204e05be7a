# shellcheck shell=bash
# Sourced by the scripts in bin/. It starts no JVM, and works in the bash 3.2 of macOS.

runtime_is_enough=false

# Succeeds if the folder holds Java 25 or later.
is_jdk() {
    [[ -x $1/bin/java && -r $1/release ]] || return 1
    $runtime_is_enough || [[ -x $1/bin/javac ]] || return 1
    local line
    while IFS= read -r line || [[ -n $line ]]; do
        if [[ $line =~ ^JAVA_VERSION=\"?([0-9]+) ]]; then
            ((BASH_REMATCH[1] >= 25))
            return
        fi
    done <"$1/release"
    return 1
}

# Prints a path with its links resolved.
real_path() {
    local path=$1 target
    while [[ -L $path ]]; do
        target=$(readlink "$path")
        [[ $target == /* ]] && path=$target || path=${path%/*}/$target
    done
    echo "$(cd -P "${path%/*}" && pwd)/${path##*/}"
}

# Exports JAVA_HOME: as it is, or from PATH, or from the usual folders. Exits if there is no JDK 25 or later.
find_jdk() {
    local home java on_path=
    if [[ -n ${JAVA_HOME:-} ]] && is_jdk "$JAVA_HOME"; then
        export JAVA_HOME
        return
    fi
    if java=$(command -v java); then
        java=$(real_path "$java")
        on_path=${java%/bin/java}
    fi
    for home in "$on_path" /usr/lib/jvm/* /usr/lib64/jvm/* /usr/java/* /opt/java/* /opt/*jdk* /usr/local/*jdk* \
        "${SDKMAN_DIR:-${HOME:-}/.sdkman}"/candidates/java/* "${HOME:-}"/.jdks/* \
        "${HOME:-}"/.asdf/installs/java/* "${HOME:-}"/.local/share/mise/installs/java/* \
        {"${HOME:-}",}/Library/Java/JavaVirtualMachines/*/Contents/Home \
        {/opt/homebrew,/usr/local}/opt/openjdk*/libexec/openjdk.jdk/Contents/Home; do
        if is_jdk "$home"; then
            export JAVA_HOME=$home
            return
        fi
    done
    local wanted="a JDK"
    ! $runtime_is_enough || wanted=Java
    echo "Viceroy needs $wanted 25 or later, and found none in JAVA_HOME, PATH or the usual folders." >&2
    echo "Install one from https://adoptium.net (or 'apt install openjdk-25-jdk', 'brew install openjdk')," >&2
    echo "or set JAVA_HOME to one that you have." >&2
    exit 1
}
