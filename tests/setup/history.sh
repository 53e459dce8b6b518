# What tests/history and the store's own tests run.
debian redis-server redis-server
debian python3 python3
debian prlimit util-linux

# Debian has Valkey from release 13 on. Before that it comes from conda-forge.
if ! command -v valkey-server >/dev/null; then
    if command -v micromamba >/dev/null; then
        micromamba create --yes --quiet --prefix "$TOOLS/valkey" --channel conda-forge valkey-server
        mkdir -p "$TOOLS/bin"
        ln -sf "$TOOLS/valkey/bin/valkey-server" "$TOOLS/bin/"
    elif has_package valkey-server; then
        debian valkey-server valkey-server
    else
        leave_out on_valkey "this system has no package of Valkey, and no micromamba to get one"
    fi
fi
