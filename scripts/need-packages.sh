#!/bin/sh
# Installs the named Debian or Ubuntu packages that are missing. Without the rights, prints the line to run and fails.
# On other systems it does nothing.
set -eu
command -v apt-get >/dev/null || exit 0

missing=
for package in "$@"; do
    dpkg-query --show --showformat '${db:Status-Status}\n' "$package" 2>/dev/null | grep -qx installed ||
        missing="$missing $package"
done
[ -n "$missing" ] || exit 0

if [ "$(id -u)" = 0 ]; then
    sudo=
elif sudo -n true 2>/dev/null; then
    sudo=sudo
else
    printf 'Some system packages are missing. Install them with:\n    sudo apt-get install%s\n' "$missing" >&2
    exit 1
fi
apt="$sudo env DEBIAN_FRONTEND=noninteractive apt-get -qq -o Acquire::Retries=5 -o DPkg::Lock::Timeout=300"
# One unreachable third-party source fails the update, though the packages may not come from it.
$apt update || true
$apt install --yes --no-install-recommends $missing
