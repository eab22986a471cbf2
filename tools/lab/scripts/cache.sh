# shellcheck shell=bash
# Fetches Debian's kernel and builds the lab's drivers, once, without root. Each folder of the cache is made aside and
# renamed into place under a lock, so labs can start together and an interrupted one leaves nothing half made.

cache=${XDG_CACHE_HOME:-${HOME:-/nonexistent}/.cache}/longhaul/lab
refresh='run apt-get update as root, and check that the package mirror can be reached'

# depends PACKAGE PATTERN: the packages that PACKAGE depends on and whose names match.
depends() {
    LC_ALL=C apt-cache depends "$1" 2>/dev/null | awk -v pattern="$2" '$1 == "Depends:" && $2 ~ pattern { print $2 }'
}

# download FOLDER PACKAGE...
download() {
    local folder=$1 log
    shift
    log=$(cd "$folder" && apt-get -qq download "$@" 2>&1) || fail "cannot download $*: ${log##*$'\n'}" "$refresh"
}

# unpack_kernel FOLDER CONFIG: a kernel that unpacks itself under emulation takes a third of the boot to do so. QEMU
# can start an unpacked one that has a PVH entry. Where that fails, the packed one still works.
unpack_kernel() {
    local offset
    grep -qx CONFIG_PVH=y "$2" || return 0
    offset=$(LC_ALL=C grep -aboP '\xfd7zXZ\x00' "$1/vmlinuz" | LC_ALL=C sed -n '1s/:.*//p') || return 0
    xz -dc --single-stream < <(tail -c "+$((offset + 1))" "$1/vmlinuz") >"$1/vmlinux" 2>/dev/null || rm "$1/vmlinux"
}

# Leaves $cache/current pointing to the kernel that apt offers now.
fetch_kernel() {
    need apt-get:apt depmod:kmod
    local package version tree=$cache/partial/tree
    package=$(depends linux-image-amd64 '^linux-image-')
    [[ $package ]] || fail "apt knows no package linux-image-amd64, which is the lab's kernel" \
        "on Debian, run apt-get update as root; elsewhere, run the lab in a Debian container"
    version=${package#linux-image-}
    if [[ ! -d $cache/$version ]]; then
        note "Downloading Linux $version into $cache; this is done once."
        mkdir -p "$tree" "$cache/partial/kernel/lib"
        download "$cache/partial" "$package"
        dpkg-deb --fsys-tarfile "$cache"/partial/*.deb | tar -x -C "$tree" --exclude=sound --exclude=gpu \
            --exclude=media --exclude=ethernet --exclude=wireless --exclude=scsi --exclude=usb --exclude=hw
        mv "$tree/boot/vmlinuz-$version" "$cache/partial/kernel/vmlinuz"
        unpack_kernel "$cache/partial/kernel" "$tree/boot/config-$version"
        mv "$(find "$tree" -maxdepth 3 -path '*/lib/modules')" "$cache/partial/kernel/lib/"
        depmod -b "$cache/partial/kernel" "$version"
        mv "$cache/partial/kernel" "$cache/$version"
    fi
    ln -s "$version" "$cache/partial/current"
    mv -T "$cache/partial/current" "$cache/current"
}

# Turns two constants of Soft-RoCE's requester into module parameters, both in packets.
patch_soft_roce() {
    if ! grep -q '> RXE_MAX_PKT_PER_ACK' "$1" || ! grep -q RXE_MAX_UNACKED_PSNS "$1"; then
        fail "this kernel's Soft-RoCE cannot be given a settable window" "leave out --window, --ack-every and --iwarp"
    fi
    sed -i -e 's/> RXE_MAX_PKT_PER_ACK/> ack_every - 2/' -e 's/RXE_MAX_UNACKED_PSNS/window - 1/' \
        -e '1i #include <linux/module.h>' -e '1i static int window = 129, ack_every = 66;' \
        -e '1i module_param(window, int, 0644);' -e '1i module_param(ack_every, int, 0644);' "$1"
}

# build_drivers BUILD_FOLDER: the two that Debian's binary kernel lacks, the patched Soft-RoCE and software iWARP.
build_drivers() {
    need make:make gcc:gcc strip:binutils xz:xz-utils
    # The mirror keeps headers only for recent kernels, which the cached one may no longer be.
    fetch_kernel
    local build=$1 version headers package driver
    version=$(readlink "$cache/current")
    [[ ! -d $cache/$version/drivers ]] || return 0
    note "Building Soft-RoCE and software iWARP for Linux $version; this is done once, and takes a few minutes."
    mapfile -t headers < <(depends "linux-headers-$version" '^linux-(headers|kbuild)-')
    download "$build" "linux-headers-$version" "${headers[@]}" "linux-source-$(grep -oE '^[0-9]+\.[0-9]+' <<<"$version")"
    for package in "$build"/*.deb; do
        dpkg-deb -x "$package" "$build"
    done
    tar -xf "$build"/usr/src/linux-source-*.tar.xz -C "$build" --strip-components=4 --wildcards '*/drivers/infiniband/sw/*'
    patch_soft_roce "$build/rxe/rxe_req.c"
    for driver in rxe siw; do
        make -s -j"$(nproc)" -C "$build"/usr/src/linux-headers-*-common O="$build/usr/src/linux-headers-$version" \
            M="$build/$driver" CC=gcc CONFIG_RDMA_SIW=m CONFIG_DEBUG_INFO_BTF_MODULES= KCFLAGS=-g0 modules \
            >"$cache/build.log" 2>&1 ||
            fail "the $driver driver did not build" "read $cache/build.log; the kernel's build tools need libelf1"
    done
    mkdir "$cache/partial/drivers"
    strip -g "$build/rxe/rdma_rxe.ko" "$build/siw/siw.ko"
    cp "$build/rxe/rdma_rxe.ko" "$build/siw/siw.ko" "$cache/partial/drivers"
    mv "$cache/partial/drivers" "$cache/$version/drivers"
}

# fill_cache PART STEP...: runs STEP unless the current kernel has PART.
fill_cache() (
    local part=$cache/current/$1
    shift
    [[ ! -e $part ]] || exit 0
    { mkdir -p "$cache" && touch "$cache/lock"; } 2>/dev/null ||
        fail "cannot write to the cache $cache" "set XDG_CACHE_HOME to a folder that you can write to"
    exec 9>"$cache/lock"
    flock -n 9 || { note "Waiting for another lab, which is filling $cache." && flock 9; }
    [[ ! -e $part ]] || exit 0
    # The kernel's makefiles cannot work under a path with a space, which the cache and TMPDIR may have.
    build=$(mktemp -d /var/tmp/longhaul-lab.XXXXXX)
    trap 'rm -rf "$cache/partial" "$build"' EXIT
    rm -rf "$cache/partial"
    mkdir "$cache/partial"
    "$@" "$build"
)
