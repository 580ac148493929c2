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

# Trixie is the base of Raspberry Pi OS. Its backports have a kernel with gpio-sim, and libcamera's virtual pipeline.
build_guest() {
    [[ -e $guest/built ]] && return
    local mirror
    mirror=$(debian_mirror)
    [[ -x $guest/usr/bin/apt-get ]] || debootstrap --variant=minbase trixie "$guest" "$mirror"
    printf 'deb %s %s main\n' "$mirror" trixie "$mirror" trixie-backports >"$guest/etc/apt/sources.list"
    printf '#!/bin/sh\nexit 101\n' | install -m 755 /dev/stdin "$guest/usr/sbin/policy-rc.d"
    cp /etc/ssl/certs/ca-certificates.crt "$guest/etc/host-certificates.crt"
    local install=(in_guest apt-get install -qy --no-install-recommends -o Dpkg::Options::=--force-unsafe-io)
    in_guest apt-get update -q
    "${install[@]}" systemd systemd-sysv dbus udev kmod initramfs-tools qemu-user \
        python3-pip python3-numpy python3-prctl python3-dev gcc swig libarchive13t64 \
        python3-gi gir1.2-gst-plugins-base-1.0 gstreamer1.0-plugins-base gstreamer1.0-plugins-good
    "${install[@]}" -t trixie-backports linux-image-amd64 python3-libcamera libcamera-ipa
    # These stand in for Raspberry Pi OS's packages. PYPI makes lgpio's source build its C library too.
    in_guest PYPI=1 pip install --break-system-packages --no-binary lgpio 'lgpio>=0.2' picamera2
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
