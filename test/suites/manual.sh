#!/usr/bin/env bash
# memlocus(1) documents every command, option and variable.
# shellcheck source=test/support/suite.sh
. "$(dirname "$0")/../support/suite.sh"
not_on_gpu

manual=$(sed 's/\\-/-/g' "$source_dir/docs/memlocus.1")
entries=$(grep -A1 -E '^\.T[PQ]$' <<<"$manual")
commands=$("$memlocus" --help | sed -n 's/^memlocus \([a-z]*\) .*/\1/p')

# expect_each TEXT WORD...
expect_each() {
    (($# > 1))
    for word in "${@:2}"; do expect_match "$1" " $word( |=|\$)"; done
}

# shellcheck disable=SC2086 # split on purpose
check "each command has a section" expect_each "$(grep '^\.SS' <<<"$manual")" $commands

mapfile -t options < <(for command in "" $commands; do
    "$memlocus" ${command:+"$command"} --help
done | grep -oE -- '--[a-z][a-z-]*' | sort -u)
check "each option that --help names has an entry" expect_each "$entries" "${options[@]}"

mapfile -t variables < <("$memlocus" info | grep -oE 'MEMLOCUS_[A-Z_]+')
check "each MEMLOCUS_ variable has an entry" expect_each "$entries" "${variables[@]}"
