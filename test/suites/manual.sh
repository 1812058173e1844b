#!/usr/bin/env bash
# memlocus(1) has the commands, options and variables that the command has, and no others.
# shellcheck source=test/support/suite.sh
. "$(dirname "$0")/../support/suite.sh"
not_on_gpu

manual=$(sed 's/\\-/-/g' "$source_dir/docs/memlocus.1")
mapfile -t commands < <("$memlocus" --help | sed -n 's/^memlocus \([a-z]*\) .*/\1/p')

# part HEADING_REGEX: the lines up to the next heading or synopsis.
part() { awk -v start="^$1\$" '/^\.(SH|SS|SY|YS)/ { inside = $0 ~ start; next } inside' <<<"$manual"; }
entries() { grep -A1 -E '^\.T[PQ]$'; }
options() { grep -oE -- '--[a-z][a-z-]*' | sort -u | xargs; }

has_each_command() {
    ((${#commands[@]} > 0))
    expect_equal "$(sed -n 's/^\.SS //p' <<<"$manual" | xargs)" "${commands[*]}"
    expect_equal "$(sed -n 's/^\.SY "memlocus \(.*\)"/\1/p' <<<"$manual" | xargs)" "${commands[*]}"
    expect_equal "$(part '.SH OPTIONS' | entries | options)" "$("$memlocus" --help | head -n 1 | options)"
}
check "it has the commands and the general options of --help" has_each_command

has_the_options_of() {
    "$memlocus" "$1" --help >help
    expect_equal "$(part ".SY \"memlocus $1\"" | options)" "$(head -n 1 help | options)"
    expect_equal "$(part ".SS $1" | entries | options)" "$(options <help)"
}
for command in "${commands[@]}"; do
    check "the synopsis and the section of $command have its options" has_the_options_of "$command"
done

has_each_status() {
    expect_equal "$(part '.SH EXIT STATUS' | entries | grep -oE '[0-9]+' | xargs)" \
        "$("$memlocus" --help | grep -oP '(?<![\w-])\d+(?= (if|for|on) )' | sort -nu | xargs)"
}
check "it has the exit statuses of --help" has_each_status

# The man page leaves out the settings that only UCX acts on.
has_each_variable() {
    local documented name default
    documented=$(part '.SH ENVIRONMENT' | entries)
    "$memlocus" info >settings
    expect_equal "$(grep -oE 'MEMLOCUS_\w+' <<<"$documented" | sort)" \
        "$(grep -oE '^MEMLOCUS_\w+' settings | sort)"
    while read -r name default; do
        expect_match "$(<settings)" "^$name +$default +default$"
    done < <(sed -nE 's/^\.BR (\w+) " = (\w+).*/\1 \2/p' <<<"$documented")
}
check "it has each MEMLOCUS_ variable, and the right defaults" has_each_variable
