# shellcheck shell=bash
# What tools/run and tools/check share: installing packages, and building. All that it says goes to standard error.

root=$(dirname "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")")

say() {
    printf '%s\n' "$*" >&2
}

# packages_for GROUP...: their names, from tools/packages.txt.
packages_for() {
    awk -v groups=" $* " 'NF == 2 && index(groups, " " $1 " ") { print $2 }' "$root/tools/packages.txt"
}

# install_packages GROUP...: installs those that are missing, or names them where it cannot.
install_packages() {
    local package missing=() as_root=()
    if ! command -v apt-get >/dev/null || ! command -v dpkg-query >/dev/null; then
        say "This is not Debian, so nothing is installed. If a step fails, install your distribution's match for:"
        packages_for "$@" | xargs | fold -sw 78 | sed 's/^/  /' >&2
        return
    fi
    for package in $(packages_for "$@"); do
        [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] || missing+=("$package")
    done
    ((${#missing[@]})) || return 0

    if ((EUID != 0)); then
        as_root=(sudo)
        if ! command -v sudo >/dev/null; then
            say "Packages are missing, and there is no sudo. As root, run: apt-get install ${missing[*]}"
            return 1
        fi
    fi
    say "Installing: ${missing[*]}"
    quietly "${as_root[@]}" apt-get update
    quietly "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends "${missing[@]}"
}

# unpack_package PACKAGE FOLDER: for a tool whose package would start a server if it were installed.
unpack_package() {
    local package=$1 folder=$root/$2
    [[ -d $folder/usr/share/doc/$package ]] && return
    mkdir -p "$folder"
    (cd "$folder" && quietly apt-get download "$package" && dpkg-deb -x "$package"_*.deb . && rm "$package"_*.deb)
}

# quietly COMMAND...: shows its output only if it fails.
quietly() {
    local output
    output=$("$@" 2>&1 </dev/null) && return
    say "$output"
    say "Failed: $*"
    return 1
}

# build PRESET FOLDER [TARGET...]. A folder that was configured in another way is built as it is.
build() {
    local preset=$1 folder=$root/$2
    shift 2
    if [[ ! -f $folder/build.ninja && ! -f $folder/Makefile ]]; then
        say "Building in $folder"
        quietly cmake -S "$root" --preset "$preset"
    fi
    quietly cmake --build "$folder" --parallel "$(nproc)" ${1:+--target "$@"}
}
