# shellcheck shell=bash
# Sourced by bin/gpu-check, which sets $root and $JAVA_HOME.

# pack_gpu_bundle FOLDER CLASS_PATH SCRATCH: makes FOLDER/run and its archive, of a runtime and of what the checks load.
pack_gpu_bundle() {
    local folder=$1 contents=$3/contents entries entry name count=0
    mkdir -p "$folder" "$contents/lib"
    IFS=: read -ra entries <<<"$2"
    for entry in "${entries[@]}"; do
        name=${entry##*/}
        if [[ -d $entry ]]; then
            "$JAVA_HOME/bin/jar" -cMf "$contents/lib/$((++count)).jar" -C "$entry" .
        elif [[ -f $entry && $name =~ ^([0-9]+-)?(viceroy|pekko-(actor|slf4j)|scala-library|config|jackson|slf4j|picocli|HdrHistogram|jspecify|junit|opentest4j|apiguardian|assertj) ]]; then
            cp "$entry" "$contents/lib"
        fi
    done
    "$JAVA_HOME/bin/jlink" --add-modules java.base,java.logging,java.management,java.sql,jdk.management,jdk.net,jdk.unsupported \
        --no-header-files --no-man-pages --output "$contents/runtime"
    cp "$root/python/tests/gpu_check.py" "$contents"
    tar -czf "$folder/gpu-check.tar.gz" -C "$contents" .
    cp "$root/bin/lib/gpu-run.sh" "$folder/run"
    chmod +x "$folder/run"
    echo "Packed $(du -sm "$folder" | cut -f1) MiB in $folder" >&2
}
