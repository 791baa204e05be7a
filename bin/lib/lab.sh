# shellcheck shell=bash
# Installs what the lab's tests need. The script that sources it defines `fail`.

as_root() {
    if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# Installs those of the given Debian packages that are missing.
install_debian_packages() {
    command -v apt-get >/dev/null || fail "the lab needs Debian, and there is no apt-get here"
    local package missing=()
    for package; do
        [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
    done
    if ((${#missing[@]} > 0)); then
        echo "Installing ${missing[*]}"
        as_root apt-get -qq update
        as_root env DEBIAN_FRONTEND=noninteractive apt-get -qq install --no-install-recommends "${missing[@]}"
    fi
}

# Installs packages of conda-forge in a folder that is named after the first one, and sets $prefix to that folder.
install_conda_packages() {
    prefix=${XDG_CACHE_HOME:-$HOME/.cache}/viceroy/${1/=/-}
    # A package's record is written once its files are in place.
    compgen -G "$prefix/conda-meta/${1/=/-}*.json" >/dev/null && return
    command -v micromamba >/dev/null ||
        fail "the lab needs micromamba to install $1: see https://mamba.readthedocs.io for how to get it"
    echo "Installing $1 from conda-forge in $prefix"
    micromamba create -y --quiet -p "$prefix" --override-channels -c conda-forge "$@"
}
