# shellcheck shell=bash
# Starts a JVM on the jars in $build/lib, in a checkout or in the distribution. The script that sources it sets $root.

. "$root/bin/lib/jdk.sh"
. "$root/bin/lib/class-cache.sh"

# Standard output is for results, so the JVM warns on standard error, and says nothing of a cache it cannot use.
java_options=(--enable-native-access=ALL-UNNAMED --sun-misc-unsafe-memory-access=allow
    -Xlog:disable '-Xlog:all=warning,cds*=off,aot*=off:stderr')

# Sets $class_path to the jars of $build, in an order that stays the same, as the class cache needs.
set_class_path() {
    local IFS=: LC_COLLATE=C
    local jars=("$build"/lib/*.jar)
    class_path=${jars[*]}
}

# Replaces the shell with the JVM, so that signals reach it.
launch() {
    local user_options
    read -ra user_options <<<"${VICEROY_JAVA_OPTS:-}"
    # In the C locale the JVM would lose what is not ASCII in arguments and file names. It falls back to that locale if
    # any LC_ variable names one that is not installed, and then the locale command answers with a complaint.
    if [[ $OSTYPE == linux* ]]; then
        case $(locale charmap 2>&1) in
        ANSI_X3.4-1968 | ASCII | *' '*) export LC_ALL=C.UTF-8 ;;
        esac
    fi
    exec "$JAVA_HOME/bin/java" "${java_options[@]}" ${user_options[@]+"${user_options[@]}"} -cp "$class_path" "$@"
}

# Pekko reads the settings and starts the extensions of each module that it finds, so only a worker gets the cluster's.
# They go last, which keeps the class cache valid.
set_aside_the_cluster() {
    local IFS=: jar jars
    read -ra jars <<<"$class_path"
    class_path= cluster_path=
    for jar in "${jars[@]}"; do
        case ${jar##*/} in
        pekko-actor* | pekko-slf4j*) class_path+=${class_path:+:}$jar ;;
        pekko-* | ssl-config-*) cluster_path+=:$jar ;;
        *) class_path+=${class_path:+:}$jar ;;
        esac
    done
}

# Runs the viceroy command, after set_aside_the_cluster.
launch_command() {
    case ${1:-} in
    worker) class_path+=$cluster_path ;;
    # These end before the optimising compiler could pay for itself.
    ls | stats | doctor) java_options+=(-XX:TieredStopAtLevel=1) ;;
    esac
    use_class_cache
    export VICEROY_COMMAND=$0
    launch io.viceroy.cli.Main "$@"
}
