# shellcheck shell=bash disable=SC2154
# The samples of docs/install.md, each of which follows a line <!-- sample: NAME -->.

install_page=$source_dir/docs/install.md

# sample NAME: prints it.
sample() {
    awk -v mark="<!-- sample: $1 -->" '
        $0 == mark { getline; inside = 1; next }
        inside && /^```/ { exit }
        inside { print }
        END { exit !inside }' "$install_page" || { echo "there is no sample $1" >&2 && false; }
}

# run_sample NAME
# In this shell. Do not call it in a condition, where `set -e` would not stop it.
run_sample() {
    sample "$1" >"$scratch/sample-$1"
    # shellcheck disable=SC1090
    . "$scratch/sample-$1"
}
