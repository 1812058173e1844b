#!/usr/bin/env bash
# The adapters take effect however the MPI is loaded, and their exports deceive nobody.
# shellcheck source=test/support/suite.sh
. "$(dirname "$0")/../support/suite.sh"
# shellcheck source=test/support/modes.sh
. "$source_dir/test/support/modes.sh"
# shellcheck source=test/support/job.sh
. "$source_dir/test/support/job.sh"

export MEMLOCUS_ZERO_COPY=no # routing would take the buffers before the adapters see them

sources=$source_dir/test/adapter/loading
adapter=$build_dir/src/adapter/.libs/libmemlocus-mpi.so
with_adapter=("-Wl,--no-as-needed" "$adapter" "-Wl,--allow-shlib-undefined")

# stand_in OUTPUT ARGUMENT...
stand_in() { gcc -shared -fPIC -o "$1" "$sources/stand_in.c" -Wl,--no-as-needed "${@:2}"; }

build_openers() {
    gcc -fPIE -pie -o opener "$sources/opener.c" -ldl
    gcc -fPIE -pie -o linked-opener "$sources/opener.c" -ldl "${with_adapter[@]}"
}

build_stand_ins() {
    mkdir components
    stand_in libopal.so -DOPAL='"opal"' -ldl
    stand_in libother.so -DOPAL='"other"' -ldl
    stand_in libtool.so -DTOOL -ldl
    stand_in libprobe.so -DPROBE -ldl
    stand_in components/libcomponent.so "$PWD/libopal.so" -ldl
    # shellcheck disable=SC2016
    local mpi=("$PWD/libopal.so" -ldl '-Wl,-rpath,$ORIGIN/components')
    stand_in liblazy.so "${mpi[@]}" -Wl,-z,lazy
    stand_in libnow.so "${mpi[@]}" -fno-plt -Wl,-z,now,-z,relro
    stand_in liblinked.so "${with_adapter[@]}" "${mpi[@]}"
    gcc -pg -rdynamic -o profiled-opener "$sources/opener.c" -ldl
}

# each_call_is CALLED HOW:LIBRARY COMMAND...
# From a constructor, later, through a table, and from a component that is opened later still.
each_call_is() {
    expect_equal "$("${@:3}" "$2" call:by_call call:by_table call:open_component)" "$1 $1 $1 $1 "
}

# reached_from HOW
reached_from() {
    local library
    for library in "$1:./liblazy.so" "$1:./libnow.so"; do
        each_call_is opal:direct "$library" ./opener
        each_call_is opal:adapter "$library" "$memlocus" run -- ./opener
        each_call_is opal:adapter "$library" ./linked-opener
    done
    each_call_is opal:adapter "$1:./liblinked.so" ./opener
}

reached_when_loaded_again() {
    expect_equal "$(./linked-opener deep:./libnow.so close deep:./libnow.so)" \
        "opal:adapter opal:adapter "
}

reaches_the_copy_that_stock_would() {
    local how
    for how in "local other" "deep opal"; do
        set -- global:./libother.so "${how% *}:./libnow.so"
        expect_equal "$(./opener "$@")" "${how#* }:direct "
        expect_equal "$(./linked-opener "$@")" "${how#* }:adapter "
    done
}

tool_keeps_its_calls() {
    expect_equal "$(LD_PRELOAD=$PWD/libtool.so "$memlocus" run -- ./opener local:./libnow.so \
        2>&1 | cut -d' ' -f1)" tool
}

probes_find_nothing() {
    local nothing=$'constructor: no\ndlsym: no, weak: no'
    expect_equal "$("$memlocus" run -- ./opener local:./libprobe.so probe)" "$nothing"
    expect_equal "$(LD_PRELOAD=$adapter:$PWD/libprobe.so ./opener probe)" "$nothing"
    expect_equal "$(./linked-opener local:./libprobe.so probe)" "$nothing"
}

probes_find_the_mpi() {
    expect_equal "$(./linked-opener global:./libopal.so probe)" "dlsym: yes, weak: no"
    expect_equal "$(LD_PRELOAD=$adapter:$PWD/libopal.so ./opener probe)" "dlsym: yes, weak: yes"
}

# rows COMMAND...
rows() { "$memlocus" run --report -- "$@" 2>&1 | grep -aoE '(ucx|ompi4?|mpich) adapter: .*' || :; }

report_names_what_is_there() {
    expect_equal "$(rows ./opener)" ""
    expect_equal "$(rows ./opener deep:./libopal.so)" \
        "ompi4 adapter: not in effect (Open MPI was not initialised)"
}

profiled_program_is_told() {
    each_call_is opal:adapter local:./libnow.so "$memlocus" run -- ./profiled-opener
    expect_match "$(rows ./profiled-opener deep:./libnow.so)" \
        "not in effect \(Open MPI did not reach the adapter: .* -pg"
}

check "the programs that open libraries build" build_openers
if ! on_gpu; then
    check "the stand-ins build" build_stand_ins
    for how in local global deep; do
        check "every call reaches the adapter: dlopen $how" reached_from $how
    done
    check "a library that is closed and opened again reaches it" reached_when_loaded_again
    check "of two copies, a caller reaches the one that it would have" \
        reaches_the_copy_that_stock_would
    check "a tool ahead of the adapter keeps its calls" tool_keeps_its_calls
    check "dlsym and weak references find no MPI that is not there" probes_find_nothing
    check "dlsym and weak references find the MPI that is there" probes_find_the_mpi
    check "the report names only the MPIs that are there" report_names_what_is_there
    check "a program built with -pg is told that RTLD_DEEPBIND was not followed" \
        profiled_program_is_told
fi

# For each stack, its adapter, and the arguments of a job that fails without it.
declare -A adapters=([ucx]=ucx [ob1]=ompi [ompi4]=ompi4 [mvapich]=mpich)
declare -A jobs=([ucx]=ways:runtime-pitched [ob1]=ways:graph-node [ompi4]=host-vmm
    [mvapich]=ways:async)

build_libraries() {
    build_job "lib$stack.so" -shared
    build_job "lib$stack-linked.so" -shared "${with_adapter[@]}"
}

# cured COMMAND...
cured() {
    passes MEMLOCUS_REPORT=text "$@" main threads:serialized "${jobs[$stack]}"
    [[ $stack == ompi4 ]] || expect_delivered "${jobs[$stack]#ways:}"
    expect_match "$output" "^${adapters[$stack]} adapter: in effect"
    expect_equal "$(grep -aE '^(ompi4?|mpich) adapter: not' <<<"$output")" ""
}

# The job gets as far as its buffer: it is not the opening that fails.
stock_fails() {
    fails_with "^trying ${jobs[$stack]#ways:}$|signal 11" \
        ./opener "deep:./lib$stack.so" main threads:serialized "${jobs[$stack]}"
    expect_equal "$(grep -aE '^(delivered|passed)' <<<"$output")" ""
}

choose_runtime "a job is cured however its MPI is loaded"
for name in "${stacks[@]}"; do
    use_stack "$name" >missing || { skip "$name: loaded by dlopen" "$(<missing)" && continue; }
    check "$name: the job builds as a library" build_libraries
    in_background check "$name: cured under memlocus run, dlopen deep" \
        cured "$memlocus" run -- ./opener "deep:./lib$name.so"
    in_background check "$name: cured by a library that is linked with the adapter, dlopen local" \
        cured ./opener "local:./lib$name-linked.so"
    on_gpu && continue
    for how in local global; do
        in_background check "$name: cured under memlocus run, dlopen $how" \
            cured "$memlocus" run -- ./opener "$how:./lib$name.so"
    done
    in_background check "$name: cured in a program that is linked with the adapter, dlopen deep" \
        cured ./linked-opener "deep:./lib$name.so"
    check "$name: without memlocus the job fails" stock_fails
done
wait
