#!/usr/bin/env bash
# The manual's code samples compile, and its links and function names lead somewhere.
# shellcheck source=test/support/suite.sh
. "$(dirname "$0")/../support/suite.sh"
not_on_gpu

pages=("$source_dir"/*.md "$source_dir"/docs/*.md "$source_dir"/docs/dev/*.md)

# samples_compile LANGUAGE COMPILER...
samples_compile() {
    local sample
    awk -v fence="\`\`\`$1" -v language="$1" '
        $0 == fence { page = FILENAME; sub(/.*\//, "", page); file = page "." FNR "." language; next }
        /^```/ { file = "" }
        file { print > file }' "${pages[@]}"
    for sample in *.md.*."$1"; do
        "${@:2}" -Wall -Wextra -Werror -fsyntax-only -I"$source_dir/src/include" "$sample"
    done
}
check "the C samples compile as C99" samples_compile c cc -std=c99 -pedantic
check "the C++ samples compile as C++17" samples_compile cpp c++ -std=c++17

# Without the toolkit there are no headers for these to include.
if [[ -x $build_dir/test/api/cxx/cccl_resource ]]; then
    headers=$(configured CUDA_HOME)/include
    check "the samples that use the toolkit compile" \
        samples_compile cuda c++ -std=c++17 -x c++ -isystem "$headers" -isystem "$headers/cccl"
fi

links_lead_somewhere() {
    local page target
    for page in "${pages[@]}"; do
        while read -r target; do
            [[ -e $(dirname "$page")/$target ]] || { echo "$page: $target" && return 1; }
        done < <(grep -oP '\]\(\K(?!https?:)[^)#]+' "$page")
    done
}
check "every link leads to a file" links_lead_somewhere

names_exist() {
    local name
    while read -r name; do
        grep -rqw -- "$name" "$source_dir"/{src,test/sim,contrib} || { echo "$name" && return 1; }
    done < <(grep -ohP '\b(mlc_|MEMLOCUS_)\w*[^\W_]\b' "${pages[@]}" | sort -u)
}
check "every function and setting that the manual names exists" names_exist

readme_lists_every_page() {
    local page
    for page in "$source_dir"/docs/*.md; do grep -qF "(docs/${page##*/})" "$source_dir/README.md"; done
}
check "the README lists every page" readme_lists_every_page
