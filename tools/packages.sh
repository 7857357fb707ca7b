# Installs what bootstrap and CI need. Each function does nothing if its packages are present.
# shellcheck shell=sh

run_as_root() {
    if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

# Sets missing_packages to the arguments that are not installed. Fails if there are none, or if
# this system has no dpkg.
find_missing_packages() {
    if ! command -v dpkg-query >/dev/null; then
        echo "This is not Debian or Ubuntu, so install the equivalents of these yourself: $*" >&2
        return 1
    fi
    missing_packages=
    for package in "$@"; do
        [ "$(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null)" = installed ] ||
            missing_packages="$missing_packages $package"
    done
    [ -n "$missing_packages" ]
}

install_packages() {
    find_missing_packages "$@" || return 0
    echo "Installing:$missing_packages" >&2
    run_as_root apt-get update -qq
    # shellcheck disable=SC2086 # one argument for each package
    run_as_root env DEBIAN_FRONTEND=noninteractive \
        apt-get install -qq --no-install-recommends $missing_packages >/dev/null
}

# Extracts and deletes each .deb file in the current directory.
extract_archives() {
    for archive in ./*.deb; do
        dpkg-deb --extract "$archive" . && rm "$archive" || return
    done
}

# usage: unpack_packages DIRECTORY PACKAGE...
# Extracts the packages that are not installed, and their missing dependencies, into DIRECTORY. No
# maintainer script runs, so no service starts and no alternative (such as the BLAS) changes.
unpack_packages() (
    mkdir -p "$1" && cd "$1" && shift
    ! grep -qsxF "$*" unpacked || return 0
    find_missing_packages "$@" || return 0
    echo "Unpacking into $PWD:$missing_packages" >&2
    run_as_root apt-get update -qq
    # shellcheck disable=SC2086 # one argument for each package
    apt-get install --simulate --no-install-recommends $missing_packages |
        awk '$1 == "Inst" { print $2 }' | xargs apt-get download -qq -o APT::Sandbox::User="$(id -un)"
    extract_archives || return
    echo "$*" >>unpacked
)

# usage: install_conda_packages DIRECTORY ARGUMENT...
install_conda_packages() {
    conda_prefix=$(realpath -m "$1")
    shift
    [ ! -f "$conda_prefix/installed" ] || return 0
    echo "Installing from conda-forge: $*" >&2
    micromamba create --yes --quiet --prefix "$conda_prefix" --override-channels --channel conda-forge "$@" >/dev/null ||
        { echo "micromamba cannot install: $*" >&2 && return 1; }
    touch "$conda_prefix/installed"
}

# Prints nothing if there is no nvcc.
find_nvcc() {
    PATH=${CUDA_HOME:+$CUDA_HOME/bin:}$PATH:/usr/local/cuda/bin command -v nvcc || true
}

# usage: install_missing_nvml_header DIRECTORY
# Toolkits that were assembled from Python wheels lack nvml.h. This installs it for one of those, if
# micromamba is available, and prints the header's directory.
install_missing_nvml_header() {
    if [ -n "$(find_nvcc)" ] && command -v micromamba >/dev/null &&
        ! echo '#include <nvml.h>' | "$(find_nvcc)" -E -x c++ - >/dev/null 2>&1; then
        install_conda_packages "$1" --no-deps cuda-nvml-dev && (cd "$1"/targets/*/include && pwd)
    fi
}

# usage: unpack_sysroot DIRECTORY ARCHITECTURE PACKAGE...
# Extracts the libraries and headers of a foreign Debian ARCHITECTURE into DIRECTORY. apt keeps its
# state in DIRECTORY too, so dpkg's list of architectures does not change.
unpack_sysroot() (
    mkdir -p "$1/apt/lists/partial" && cd "$1" || return
    architecture=$2 && shift 2
    ! grep -qsxF "$*" unpacked || return 0
    echo "Unpacking for $architecture into $PWD: $*" >&2
    run_apt() {
        apt-get -o APT::Architecture="$architecture" -o APT::Architectures="$architecture" \
            -o Dir::State="$PWD/apt" -o Dir::State::status=/dev/null -o Dir::Cache="$PWD/apt" \
            -o APT::Sandbox::User="$(id -un)" "$@"
    }
    run_apt update -qq || return
    # shellcheck disable=SC2046 # one argument for each package
    run_apt download -qq $(run_apt install --simulate --no-install-recommends "$@" |
        awk '$1 == "Inst" && $2 ~ /^(lib|zlib)|-dev$/ && $2 !~ /^lib(python|perl)/ { print $2 }') || return
    extract_archives || return
    [ -e lib ] || ln -s usr/lib lib
    # An absolute symbolic link would resolve outside the sysroot.
    find . -lname '/*' -exec sh -c 'for link; do ln -sfnr ".$(readlink "$link")" "$link"; done' - {} +
    echo "$*" >>unpacked
)
