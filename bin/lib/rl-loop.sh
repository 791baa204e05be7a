# shellcheck shell=bash
# The options and the Python environment of bin/example rl-loop. The script that sources it has sourced launch.sh.

rl_loop_usage() {
    cat <<'END'
Usage: bin/example rl-loop [--python INTERPRETER] [--model NAME] [--steps N]

  --python  one that has viceroy-rdma, torch and transformers. Without it, the first run installs them in
            target/rl-loop, which takes several GB
  --model   a causal language model, by its name at Hugging Face or its folder (distilbert/distilgpt2)
  --steps   how many steps to train for (8)
END
}

# Sets $python to the example's own environment, whose Viceroy is as new as the sources.
prepare_rl_loop_python() {
    local home=$root/target/rl-loop
    local pip=("$home/bin/python" -m pip install --quiet --disable-pip-version-check)
    python=$home/bin/python
    if [[ ! -f $home/installed ]]; then
        echo "Installing PyTorch and Transformers in $home, which takes minutes and about 6 GB. To use your own, give --python." >&2
        python3 -m venv "$home" || die "this needs Python 3.10 or later, with venv: try 'apt install python3-venv'"
        "${pip[@]}" 'torch>=2.6' 'transformers>=4.56' "$root/python"
    elif [[ -n $(find "$root"/*/src/main "$root/python/src" -type f ! -name '*.pyc' -newer "$home/installed" -print -quit) ]]; then
        echo "Updating Viceroy in $home..." >&2
        "${pip[@]}" "$root/python"
    fi
    touch "$home/installed"
}

# Sets $arguments for the example's main class.
prepare_rl_loop() {
    local python= model=distilbert/distilgpt2 steps=8
    while (($# > 0)); do
        case $1:${2:+given} in
        --python:given) python=$2 ;;
        --model:given) model=$2 ;;
        --steps:given) steps=$2 ;;
        -h:* | --help:*) rl_loop_usage && exit ;;
        *) rl_loop_usage >&2 && exit 2 ;;
        esac
        shift 2
    done
    [[ $steps =~ ^[1-9][0-9]{0,5}$ ]] || die "--steps takes a number from 1 to 999999, and not '$steps'"
    [[ $OSTYPE == linux* ]] || die "the Python package runs only on Linux"
    [[ -n $python ]] || prepare_rl_loop_python
    "$python" -c 'import importlib.util as u, sys; sys.exit(not all(map(u.find_spec, sys.argv[1:])))' \
        viceroy torch transformers || die "$python needs the packages: pip install torch transformers $root/python"
    export PYTHONPATH=$root/examples/src/main/python${PYTHONPATH:+:$PYTHONPATH}
    # A cache among the sources would look like a change, and cause a build. All ranks are on this host.
    export PYTHONDONTWRITEBYTECODE=1 GLOO_SOCKET_IFNAME=lo
    arguments=("$python" "$model" "$steps")
}
