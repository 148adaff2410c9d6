# shellcheck shell=bash
# The Debian packages that each script needs, and the function that installs them.
# shellcheck disable=SC2034  # the lists are used by the scripts that source this file

build_packages=(
    gcc libc6-dev make cmake ninja-build pkgconf
    libzmq3-dev libmsgpack-dev libyaml-dev libyajl-dev libmnl-dev uthash-dev zlib1g-dev
    libprotobuf-c-dev protobuf-c-compiler libsodium-dev libxxhash-dev libcsv-dev
    libibverbs-dev libcurl4-openssl-dev
    libmicrohttpd-dev libncurses-dev libdw-dev
    iproute2
)
test_packages=(
    g++ libgtest-dev libgmock-dev
    libglpk-dev openssl
    binutils
    chromium
)
lint_packages=(clang-format clang-tidy git jq shellcheck)
fuzz_packages=(clang libclang-rt-dev)
packaging_packages=(binutils dpkg-dev file)
soft_roce_packages=(qemu-system-x86 busybox-static kmod cpio ibverbs-providers)

# Installs those of the given packages that are missing, and says so. Where it cannot, it lists
# them and goes on: they may be there under other names, and CMake will say if they are not.
need_packages() {
    if ! command -v apt-get >/dev/null; then
        echo "This is not Debian. Install what it calls: $*" >&2
        return
    fi

    local package missing=() as_root=()
    for package in "$@"; do
        [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] ||
            missing+=("$package")
    done
    ((${#missing[@]} > 0)) || return 0

    if ((EUID != 0)); then
        if ! command -v sudo >/dev/null || ! sudo -v; then
            echo "Ask an administrator to run: apt-get install ${missing[*]}" >&2
            return
        fi
        as_root=(sudo)
    fi
    echo "Installing Debian packages: ${missing[*]}" >&2
    "${as_root[@]}" apt-get update -qq >&2
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq \
        -o DPkg::Lock::Timeout=300 --no-install-recommends "${missing[@]}" >/dev/null
}
