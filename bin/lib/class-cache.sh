# shellcheck shell=bash
# A cache of the classes that the viceroy command loads, which makes it start sooner. java.sh sources this.
#
# A cache fits one runtime and one set of jars, so a distribution cannot bring it along. A checkout makes it with each
# build. A distribution keeps one for each user, in the folder that the Python package uses too.

class_cache=

# Writes the cache for $class_path to a file, whole or not at all.
make_class_cache() (
    local cache=$1 scratch
    scratch=$(mktemp -d "$cache.making.XXXXXX") || exit
    trap 'rm -rf "$scratch"' EXIT
    # The rehearsal must not take the user's settings, nor make or read the user's secret.
    unset "${!VICEROY_@}" JAVA_TOOL_OPTIONS JDK_JAVA_OPTIONS _JAVA_OPTIONS JDK_AOT_VM_OPTIONS
    # Cached machine code would tie the cache to this processor. With a recorded profile, each start would compile all
    # that the rehearsal did.
    cd "$scratch" && HOME=$scratch "$JAVA_HOME/bin/java" "${java_options[@]}" -Xmx512m -XX:TieredStopAtLevel=1 \
        -XX:+UnlockDiagnosticVMOptions -XX:-AOTAdapterCaching -XX:-AOTRecordTraining -XX:AOTCacheOutput=classes.aot \
        -cp "$class_path" io.viceroy.cli.Rehearsal && { sync classes.aot || true; } && mv -f classes.aot "$cache"
) </dev/null >/dev/null 2>&1

# Sets $class_cache to the user's cache if there is one. If not, a short command has it made once it has ended.
find_users_class_cache() {
    local folder=${VICEROY_CLASS_CACHE:-${XDG_CACHE_HOME:-${HOME:-.}/.cache}/viceroy/classes} digest cache
    [[ $folder == /* ]] && digest=$(describe_classes | cksum) || return 0
    cache=$folder/viceroy-cli-${digest%% *}.aot
    if [[ -f $cache ]]; then
        # A cache holds code.
        if is_private "$folder" "$cache"; then
            class_cache=$cache
            touch -c "$cache" 2>/dev/null || true
        fi
    elif [[ ${1:-} =~ ^(ls|stats|doctor|get|put)$ ]]; then
        # Neither the command's child nor in its process group, and with none of its files open.
        (
            set -m
            make_users_class_cache "$folder" "$cache" &
        ) </dev/null >/dev/null 2>&1 || true
    fi
}

# Prints what a cache depends on. Two releases' jars may differ only in the time at which they were unpacked.
describe_classes() {
    local format=(-c '%n %s %Y %Z')
    [[ $OSTYPE == linux* ]] || format=(-f '%N %z %m %c')
    stat -L "${format[@]}" "$JAVA_HOME/lib/modules" "$build"/lib/*.jar 2>/dev/null
}

# Succeeds if no other user can change these files.
is_private() {
    local exposed
    exposed=$(find -H "$@" -prune \( ! -user "$EUID" -o -perm -020 -o -perm -002 \) 2>/dev/null) && [[ -z $exposed ]]
}

make_users_class_cache() {
    local folder=$1 cache=$2 descriptor parent=$1 seconds=0
    for descriptor in /dev/fd/*; do
        descriptor=${descriptor##*/}
        [[ $descriptor != *[!0-9]* ]] && ((descriptor > 2)) && eval "exec $descriptor>&-"
    done
    cd / && umask 077 || return
    # Under sudo, HOME may be another user's, who could not use a folder that root has made.
    while [[ ! -e $parent ]]; do
        parent=$(dirname "$parent")
    done
    [[ -O $parent || -k $parent ]] && mkdir -p "$folder" && is_private "$folder" || return
    # The command gets all of the processor and the memory.
    while kill -0 $$; do
        ((++seconds < 600)) && sleep 1 || return
    done
    # Commands start together, and a try may fail. One of them makes the cache, and at most once an hour.
    # The folder may hold the user's own files too.
    local own=$folder/viceroy-cli-
    find "$own"[0-9]*.{aot,tried,aot.making.??????} -prune \( ! -name '*.aot' -mmin +60 -o -mtime +30 \) -exec rm -rf {} +
    (set -C && echo >"${cache%.aot}.tried") || return
    sh -c 'renice -n 19 -p $PPID'
    make_class_cache "$cache"
}

# Adds the option that uses $class_cache, unless the JVM might refuse to start with it beside the user's options.
use_class_cache() {
    case " ${VICEROY_JAVA_OPTS:-} ${JAVA_TOOL_OPTIONS:-} ${JDK_JAVA_OPTIONS:-} ${_JAVA_OPTIONS:-}" in
    *-Xshare* | *Shared* | *AOT* | *ArchiveClasses* | *ClassList* | *VMOptionsFile* | *-XX:Flags* | *' @'*) ;;
    *) [[ ! -f $class_cache ]] || java_options+=(-XX:AOTCache="$class_cache") ;;
    esac
}
