# Sourced by the test and benchmark scripts: installs what is missing, and nothing else.

# Programs that do not come from the system's packages go here, and are on PATH.
TOOLS="${WEIRGATE_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/weirgate-tools}"
export PATH="$TOOLS/python/bin:$TOOLS/bin:$PATH:/usr/sbin"

# debian PROGRAM PACKAGE: installs Debian's PACKAGE unless PROGRAM is on PATH.
debian() {
    command -v "$1" >/dev/null && return
    if ! command -v apt-get >/dev/null; then
        echo "$1 is missing, and this system has no apt-get: install it, then run this again" >&2
        return 1
    fi
    install_package "$2"
}

# pypi PACKAGE...: installs the packages into a virtual environment, whose python3 is first on PATH.
pypi() {
    debian python3 python3
    if [ ! -x "$TOOLS/python/bin/pip" ]; then
        python3 -c 'import ensurepip' 2>/dev/null || install_package python3-venv
        python3 -m venv "$TOOLS/python"
        hash -r
    fi
    "$TOOLS/python/bin/pip" install --quiet "$@"
}

# leave_out TEST WHY: for a test whose program cannot be had here. scripts/test says so at its end.
left_out=()
skips=()
leave_out() {
    skips+=(--skip "$1")
    left_out+=("NOT RUN: $1, since $2")
}

has_package() {
    command -v apt-get >/dev/null && update_package_lists && apt-cache show "$1" >/dev/null 2>&1
}

install_package() {
    update_package_lists
    as_root apt-get install -y -qq --no-install-recommends "$1"
}

update_package_lists() {
    [ -n "${package_lists_fresh:-}" ] || as_root apt-get update -qq
    package_lists_fresh=1
}

as_root() {
    local root=(env DEBIAN_FRONTEND=noninteractive)
    [ "$(id -u)" = 0 ] || root=(sudo "${root[@]}")
    "${root[@]}" "$@"
}
