# shellcheck shell=bash
# Throwaway Debian 12 machines that boot systemd, for trying the packages as an operator would.
# They are containers on a network of their own, with no way out, and end with the script.
# It needs root. Source build.sh, checks.sh and nccl.sh first.
# shellcheck disable=SC2154  # test_packages is from packages.sh

machine_packages=(
    systemd dbus openssh-server openssh-client procps libdw1
    munge slurm-client slurmctld slurmd
)
declare -A machine_init=()

# Builds what is needed, then runs the script anew in namespaces of its own.
machines_enter() {
    if [[ -z ${machine_image:-} ]]; then
        ((EUID == 0)) || fail "$0 boots containers, and so needs root"
        need_packages "${test_packages[@]}" mmdebstrap systemd-container
        nccl_provide
        configure build -DTACTUS_TESTS=ON
        build build nccl_job tactus-emulator
        scripts/package >/dev/null
        machine_image=$(machines_image)
        export machine_image
        exec unshare --net --mount "scripts/${0##*/}"
    fi
    machine_folder=$(mktemp -d)
    trap machines_stop EXIT
    ip link add cluster up type bridge
    # What a machine sees at /mnt: the package, and a job that runs on the emulated GPU.
    mkdir -m 755 "$machine_folder/mnt"
    cp build/packages/*.deb scripts/lib/two-ranks build/tests/bin/nccl_job \
        build/lib/libtactus-emulator.so "$(machines_library libcudart)" "$machine_folder/mnt"
    echo "127.0.0.1 localhost" >"$machine_folder/hosts"
}

# machines_library NAME: prints the path of the one that the job links.
machines_library() {
    ldd build/tests/bin/nccl_job | awk -v name="$1.so" 'index($1, name) == 1 { print $3 }'
}

# Prints the folder of a system that has the package's dependencies, since apt will reach nothing.
machines_image() {
    local packages image
    packages=$({
        dpkg-deb --field build/packages/*.deb Depends | sed 's/([^)]*)//g'
        echo "${machine_packages[@]}"
    } | tr -s ', \n' ,)
    image=${XDG_CACHE_HOME:-$HOME/.cache}/tactus/debian-$(cksum <<<"$packages" | cut -d ' ' -f 1)
    if [[ ! -d $image ]]; then
        echo "Installing Debian 12 into $image" >&2
        mkdir -p "${image%/*}"
        rm -rf "$image.partial"
        # shellcheck disable=SC2016  # mmdebstrap gives its hooks the folder
        mmdebstrap --quiet --variant=apt --include="${packages%,}" \
            --customize-hook='chroot "$1" sh -ec "
                ssh-keygen -q -t ed25519 -N \"\" -f /root/.ssh/id_ed25519
                cp /root/.ssh/id_ed25519.pub /root/.ssh/authorized_keys
                echo \"* \$(cat /etc/ssh/ssh_host_ed25519_key.pub)\" >/root/.ssh/known_hosts"' \
            bookworm "$image.partial" >&2 || return
        mv "$image.partial" "$image"
    fi
    echo "$image"
}

# The control groups under which a machine's systemd makes its own.
machine_groups() {
    findmnt --noheadings --list --types cgroup,cgroup2 --output TARGET,FSTYPE,OPTIONS |
        awk -v name="tactus-$$-$1" '$2 == "cgroup2" || /name=systemd/ { print $1 "/" name }'
}

# machine_boot NAME: the others can reach it by that name, and root can use ssh between them.
machine_boot() {
    local name=$1 address=10.0.0.$((${#machine_init[@]} + 1)) root=$machine_folder/$1 group
    echo "$address $name" >>"$machine_folder/hosts"
    mkdir "$root" "$root.changes" "$root.work"
    mount -t overlay overlay "$root" \
        -o "lowerdir=$machine_image,upperdir=$root.changes,workdir=$root.work"
    echo "$name" >"$root/etc/hostname"
    (
        for group in $(machine_groups "$name"); do
            mkdir "$group"
            echo $BASHPID >"$group/cgroup.procs"
        done
        exec systemd-nspawn --boot --directory "$root" --machine "$name" --register=no --keep-unit \
            --link-journal=no --resolv-conf=off --console=read-only --network-bridge cluster \
            --bind-ro "$machine_folder/hosts:/etc/hosts" --bind "$machine_folder/mnt:/mnt" \
            --bind-ro "$(machines_library libnccl):/mnt/libnccl.so.2" &>"$root.log"
    ) &
    eventually pgrep --parent $! --exact systemd >/dev/null || fail "$(cat "$root.log")"
    machine_init[$name]=$(pgrep --parent $! --exact systemd)
    nsenter --target "${machine_init[$name]}" --net sh -c \
        "ip address add $address/24 dev host0 && ip link set host0 up"
    eventually on "$name" systemctl --quiet is-active ssh || fail "$(cat "$root.log")"
}

# on NAME COMMAND...
on() {
    nsenter --target "${machine_init[$1]}" --all \
        env -i --chdir /root HOME=/root PATH=/usr/local/bin:/usr/sbin:/usr/bin "${@:2}"
}

machines_stop() {
    local name group
    # With its first process go all of a machine's others.
    kill -KILL "${machine_init[@]}" 2>/dev/null || true
    jobs -p | xargs -r kill 2>/dev/null || true
    wait 2>/dev/null
    for name in "${!machine_init[@]}"; do
        umount "$machine_folder/$name"
        for group in $(machine_groups "$name"); do
            find "$group" -depth -type d -delete
        done
    done
    rm -rf --one-file-system "$machine_folder"
}
