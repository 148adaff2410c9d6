# shellcheck shell=bash
# Runs a command in a virtual machine that has an RDMA device in software (Soft-RoCE, rxe0), under
# Debian's own kernel. The machine sees this one's files, read-only, and has no outside network. It
# is emulated, so it needs neither root nor KVM. Source scripts/lib/build.sh first.

soft_roce_modules=(virtio_pci 9pnet_virtio 9p dummy veth sch_tbf crc32_generic ib_uverbs rdma_rxe)
soft_roce_folder=build/soft-roce/$(cksum <<<"${soft_roce_modules[*]}" | cut -d ' ' -f 1)
soft_roce_limit=10m

# soft_roce_unpack FOLDER: puts the kernel's files there without installing it.
soft_roce_unpack() {
    local package
    package=$(apt-cache depends linux-image-amd64 | awk '/Depends: linux-image/ { print $2 }')
    [[ -n $package ]] && (cd "$1" && apt-get download -qq -o APT::Sandbox::User=root "$package") &&
        dpkg-deb --extract "$1"/*.deb "$1"
}

# Keeps a kernel, and an archive of the modules and shell that it boots with.
soft_roce_prepare() (
    work=$(mktemp -d)
    trap 'rm -rf "$work"' EXIT
    echo "Downloading Debian's kernel for the virtual machine, once" >&2
    # A new machine has no package lists, and an old one's may name a kernel that is gone.
    if ! soft_roce_unpack "$work" 2>/dev/null; then
        ((EUID != 0)) || apt-get update -qq >&2
        if ! soft_roce_unpack "$work"; then
            echo "Cannot download linux-image-amd64; run apt-get update and try again" >&2
            exit 1
        fi
    fi

    PATH=$PATH:/usr/sbin:/sbin
    release=$(basename "$work"/lib/modules/*)
    mkdir -p "$work/image/"{bin,modules,host} "$soft_roce_folder"
    cp "$(command -v busybox)" "$work/image/bin/"
    depmod --basedir "$work" "$release"
    modprobe --dirname "$work" --set-version "$release" --config /dev/null --show-depends \
        --all "${soft_roce_modules[@]}" |
        awk '$1 == "insmod" && !seen[$2]++ { print $2 }' |
        while read -r module; do
            cp "$module" "$work/image/modules/"
            basename "$module"
        done >"$work/image/modules/order"
    soft_roce_archive "$work/image" >"$soft_roce_folder/base.cpio"
    # Last, since its presence says that all is ready.
    mv "$work/boot/vmlinuz-$release" "$soft_roce_folder/kernel.part"
    mv "$soft_roce_folder/kernel.part" "$soft_roce_folder/kernel"
)

soft_roce_archive() {
    (cd "$1" && find . | cpio --create --format=newc --quiet)
}

# soft_roce_run COMMAND...: prints its output and returns its status.
soft_roce_run() (
    if [[ $(uname -m) != x86_64 ]] || ! command -v apt-get >/dev/null; then
        echo "The Soft-RoCE machine needs Debian on x86-64" >&2
        exit 1
    fi
    [[ -e $soft_roce_folder/kernel ]] || soft_roce_prepare

    work=$(mktemp -d)
    trap 'rm -rf "$work"' EXIT
    mkdir "$work/image"
    install -m 755 scripts/lib/soft-roce-init "$work/image/init"
    printf 'cd %q && %s\n' "$PWD" "$(printf '%q ' "$@")" >"$work/image/command"
    soft_roce_archive "$work/image" | cat "$soft_roce_folder/base.cpio" - >"$work/initrd"

    # The serial ports carry the kernel's log, the command's output and its status, in that order.
    # A loaded host can make the kernel's check of its timer fail, hence no_timer_check.
    timeout --foreground "$soft_roce_limit" qemu-system-x86_64 \
        -accel tcg -cpu qemu64 -m 4096 \
        -nodefaults -display none -no-reboot \
        -kernel "$soft_roce_folder/kernel" -initrd "$work/initrd" \
        -append "console=ttyS0 quiet panic=-1 no_timer_check mitigations=off" \
        -virtfs local,path=/,mount_tag=host,security_model=none,readonly=on,multidevs=remap \
        -serial "file:$work/log" -serial stdio -serial "file:$work/status" </dev/null | cat || true

    if [[ ! -s $work/status ]]; then
        echo "The virtual machine stopped before the command ended. Its log:" >&2
        tail -n 40 "$work/log" >&2
        exit 1
    fi
    exit "$(tr -dc 0-9 <"$work/status")"
)
