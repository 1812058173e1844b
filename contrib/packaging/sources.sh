# shellcheck shell=bash
# Shared by build-deb, build-rpm and build-conda, which start from a release tarball.
# shellcheck source=contrib/setup.sh
. "$(dirname "${BASH_SOURCE[0]}")/../setup.sh"

# read_arguments [DIRECTORY [TARBALL]]
# Sets $output and $tarball. The caller defines `usage`.
read_arguments() {
    case $#,${1:-} in
        *,-h | *,--help) usage && exit ;;
        *,-* | [!012],*) usage >&2 && exit 2 ;;
    esac
    output=$(realpath -m "${1:-.}") tarball=${2:-}
    [[ -z $tarball || -f $tarball ]] || die "there is no tarball $tarball"
}

# Unpacks $tarball, or else a new one of this source tree, and enters it. It lies in $work, which is
# removed at the end.
enter_sources() {
    work=$(mktemp -d)
    trap 'rm -rf "$work"' EXIT
    if [[ -z $tarball ]]; then
        build_dir=$work/dist
        require "${tool_needs[@]}"
        configure --without-zydis --without-cuda
        build dist
        tarball=$(echo "$build_dir"/memlocus-*.tar.gz)
    fi
    mkdir -p "$work/source" "$output"
    tar -C "$work/source" --strip-components=1 -xf "$tarball"
    cd "$work/source" || exit
}

# Prints this machine's Debian mirror and release, as a line of sources.list has them.
debian_archive() {
    local release
    release=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)
    # shellcheck disable=SC2016 # for apt to expand
    apt-get indextargets --format '$(REPO_URI) $(CODENAME)' 'Origin: Debian' "Codename: $release" |
        sort -u | awk 'NR == 1 { print; found = 1 } END { exit !found }' ||
        die "apt knows no Debian archive: this takes Debian, and \`apt-get update\` first"
}
