#!/usr/bin/env bash
# Builds Mesa's shader compilers for five embedded GPUs, each with a shim that stands in for its kernel driver.
# They report the device's limits and compile for it, but execute nothing.
#
# Needs Debian 12 and: apt-get install bison dpkg-dev flex g++ libdrm-dev libexpat1-dev ninja-build pkg-config zlib1g-dev
# Takes about five minutes on two cores, once: the result stays in the cache, outside the repository.
set -euo pipefail

cache="${XDG_CACHE_HOME:-$HOME/.cache}/glcnn-mesa"
recipe="$(sha256sum <"$0")"
if [ "$(cat "$cache/recipe" 2>/dev/null)" = "$recipe" ]; then
    echo "The embedded compilers are up to date in $cache"
    exit
fi
rm -rf "$cache"
mkdir -p "$cache"/apt/{lists/partial,sources}
cd "$cache"

# A private copy of apt's state lists source packages without root, and leaves the system's lists alone.
apt-get indextargets --format 'deb-src $(REPO_URI) $(RELEASE) main' 'Origin: Debian' 'Identifier: Packages' |
    sort -u >apt/sources.list
apt=(apt-get -qq -o "Dir::Etc::SourceList=$cache/apt/sources.list" -o "Dir::Etc::SourceParts=$cache/apt/sources"
    -o "Dir::State::Lists=$cache/apt/lists" -o "Dir::Cache=$cache/apt" -o Acquire::Retries=5
    -o "APT::Sandbox::User=$(id -un)")
"${apt[@]}" update
"${apt[@]}" source --download-only mesa
dpkg-source --no-check --extract mesa_*.dsc source >/dev/null

# vc4's shim lacks the call that uploads a compiled shader.
sed -i '/\[DRM_VC4_CREATE_BO\]/a\        [DRM_VC4_CREATE_SHADER_BO] = vc4_ioctl_noop,' source/src/broadcom/drm-shim/vc4_noop.c

python3 -m venv tools
tools/bin/pip install --quiet --disable-pip-version-check 'meson==1.2.*' mako setuptools
export PATH="$cache/tools/bin:$PATH"
meson setup build source --prefix="$cache/install" --libdir=lib --buildtype=plain -Db_ndebug=true \
    -Dgallium-drivers=lima,vc4,v3d,etnaviv,panfrost -Dvulkan-drivers= -Dplatforms= -Dglx=disabled \
    -Dllvm=disabled -Dgbm=enabled -Dtools=drm-shim -Dgles1=disabled -Dvalgrind=disabled -Dlibunwind=disabled \
    >build.log || { tail -n 40 build.log; exit 1; }
ninja -C build -j "$(nproc)" install >>build.log || { tail -n 40 build.log; exit 1; }

rm -rf apt build tools mesa_*
echo "$recipe" >recipe
echo "Built the embedded compilers in $cache"
