# shellcheck shell=bash disable=SC2154
# The Debian systems that the checks run in. Each is built once, and kept in $work.

guest=$work/trixie

debian_mirror() {
    # shellcheck disable=SC2016
    apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Label: Debian' | sed -n 1p | grep . ||
        fail "apt knows no Debian mirror. Use a Debian machine, and run apt-get update."
}

# Runs a command in the guest's file system. pip there reaches the index that pip here does.
in_guest() {
    unshare --mount-proc="$guest/proc" chroot "$guest" env -i PATH=/usr/sbin:/usr/bin LANG=C.UTF-8 DEBIAN_FRONTEND=noninteractive \
        PIP_CERT=/etc/host-certificates.crt PIP_ROOT_USER_ACTION=ignore \
        ${PIP_INDEX_URL:+"PIP_INDEX_URL=$PIP_INDEX_URL"} "$@"
}

add_packages() {
    in_guest apt-get install -qy --no-install-recommends -o Dpkg::Options::=--force-unsafe-io "$@"
}

# A system that can boot, from the first suite, with the others among its sources.
bootstrap() {
    local mirror suite
    mirror=$(debian_mirror)
    [[ -x $guest/usr/bin/apt-get ]] || debootstrap --variant=minbase "$1" "$guest" "$mirror"
    for suite; do echo "deb $mirror $suite main"; done >"$guest/etc/apt/sources.list"
    printf '#!/bin/sh\nexit 101\n' | install -m 755 /dev/stdin "$guest/usr/sbin/policy-rc.d"
    cp /etc/ssl/certs/ca-certificates.crt "$guest/etc/host-certificates.crt"
    in_guest apt-get update -q
    add_packages systemd systemd-sysv dbus udev kmod gstreamer1.0-plugins-good
}

# Trixie is the base of Raspberry Pi OS. Its backports have a kernel with gpio-sim, and libcamera's virtual pipeline.
build_guest() {
    [[ -e $guest/built ]] && return
    bootstrap trixie trixie-backports
    add_packages initramfs-tools qemu-user python3-pip python3-numpy python3-prctl python3-dev gcc swig libarchive13t64 \
        python3-gi gir1.2-gst-plugins-base-1.0 gstreamer1.0-plugins-base
    add_packages -t trixie-backports linux-image-amd64 python3-libcamera libcamera-ipa
    # These stand in for Raspberry Pi OS's packages. PYPI makes lgpio's source build its C library too.
    in_guest PYPI=1 pip install --break-system-packages --no-binary lgpio 'lgpio>=0.2' picamera2
    in_guest apt-get clean
    touch "$guest/built"
}

# JetPack 6 is Ubuntu 22.04. This is the nearest Debian, with that Ubuntu's versions of Python, pip and system packages.
build_jetpack() {
    local modules=$guest/usr/lib/modules guest=$work/jetpack python=/opt/python3.10 source
    [[ -e $guest/built ]] && return
    source=$(realpath "$(uv python find --system 3.10)")
    bootstrap bookworm
    add_packages python3-venv python3-gi gcc pkg-config libgirepository1.0-dev libcairo2-dev libreadline8
    cp -a "$modules" "$guest/usr/lib/"
    cp -aT "${source%/bin/*}" "$guest$python"
    echo "$python/lib" >"$guest/etc/ld.so.conf.d/python.conf"
    in_guest ldconfig
    ln -sf "$python/bin/python3.10" "$guest/usr/bin/python3"
    in_guest python3 -m pip install --quiet 'PyGObject==3.42.*' numpy==1.21.5 packaging==21.3 pillow==9.0.1
    # A new environment gets the pip that ensurepip holds.
    rm -f "$guest$python"/lib/python3.10/ensurepip/_bundled/pip-*.whl
    in_guest python3 -m pip download --quiet --dest "$python/lib/python3.10/ensurepip/_bundled" pip==22.0.2
    sed -i 's/^_PIP_VERSION = .*/_PIP_VERSION = "22.0.2"/' "$guest$python/lib/python3.10/ensurepip/__init__.py"
    in_guest apt-get clean
    touch "$guest/built"
}

# Unpacks Python for aarch64, and what it links to, without running any of it.
build_aarch64() {
    local suite=$1 root=$work/$1-aarch64 package
    [[ -e $root/built ]] && return
    debootstrap --download-only --arch=arm64 --variant=minbase --include=python3,libstdc++6 \
        "$suite" "$root" "$(debian_mirror)"
    mkdir -p "$root/usr/lib"
    ln -sfn usr/lib "$root/lib"
    for package in "$root"/var/cache/apt/archives/*.deb; do
        dpkg-deb --fsys-tarfile "$package" | tar -x --keep-directory-symlink -C "$root"
    done
    touch "$root/built"
}
