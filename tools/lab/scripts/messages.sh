# shellcheck shell=bash
# What the lab's scripts say, in the form of the program's own messages.

note() {
    printf '%s\n' "$1" >&2
}

# fail CAUSE REMEDY
fail() {
    printf 'longhaul: %s\n  next: %s\n' "$1" "$2" >&2
    exit 1
}

# need WHAT:PACKAGE...: each WHAT is a program, or a file if it starts with a slash. Names all that are missing.
need() {
    local item missing=()
    for item; do
        [[ $item == /* && -e ${item%:*} ]] || command -v "${item%:*}" >/dev/null || missing+=("${item##*:}")
    done
    ((${#missing[@]} == 0)) ||
        fail "the lab needs packages that are not installed: ${missing[*]}" "apt-get install ${missing[*]}"
}
