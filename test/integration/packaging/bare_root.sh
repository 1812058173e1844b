# shellcheck shell=bash disable=SC2154
# A Debian root that holds nothing but apt and the essential packages. It takes root's rights.

# new_bare_root DIRECTORY
# A copy of the first one, which comes from the mirror and release in MLC_DEBIAN_ARCHIVE.
new_bare_root() {
    local first=$scratch/bare-root mirror suite
    if [[ ! -e $first/.bare-root ]]; then
        read -r mirror suite <<<"$MLC_DEBIAN_ARCHIVE"
        env -u LD_LIBRARY_PATH unshare --mount debootstrap --variant=minbase "$suite" "$first" "$mirror" \
            >"$scratch/debootstrap.log" 2>&1 || { tail "$scratch/debootstrap.log" && return 1; }
        cp /etc/hosts "$first/etc"
        {
            apt-config dump | grep -iE '^Acquire::(Check-|https?::Proxy)' || true
            echo 'APT::Get::Assume-Yes "true"; APT::Install-Recommends "false";'
            echo 'DPkg::Options:: "--force-unsafe-io";'
        } >"$first/etc/apt/apt.conf.d/90unattended"
        touch "$first/.bare-root"
    fi
    cp -a "$first" "$1"
}

# in_root ROOT [SHARED_DIRECTORY...] -- [VARIABLE=VALUE...] COMMAND...
# Runs it in ROOT's /root, with nothing of this environment. Each shared directory is there under its
# own name, read-only. The mounts and the processes end with the command.
in_root() {
    # shellcheck disable=SC2016 # for the inner shell
    env -u LD_LIBRARY_PATH unshare --mount --pid --fork --kill-child bash -ec '
        root=$1 && shift
        mount --bind "$root" "$root"
        mount -t proc proc "$root/proc"
        mount --rbind /sys "$root/sys"
        mount --rbind /dev "$root/dev"
        mount -t tmpfs tmpfs "$root/dev/shm"
        while [[ $1 != -- ]]; do
            mkdir -p "$root$1"
            mount --bind -o ro "$1" "$root$1"
            shift
        done
        # Not by exec: this shell is process 1, and reaps the orphans.
        chroot "$root" env -i --chdir=/root HOME=/root PATH=/usr/sbin:/usr/bin:/sbin:/bin \
            DEBIAN_FRONTEND=noninteractive "${@:2}" || exit' in_root "$@"
}
