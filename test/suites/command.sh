#!/usr/bin/env bash
# The memlocus command: its command line, `run` and `info`.
# shellcheck source=test/support/suite.sh
. "$(dirname "$0")/../support/suite.sh"
not_on_gpu

adapter=$build_dir/src/adapter/.libs/libmemlocus-mpi.so

# ---- The command line ----

help_and_version() {
    expect_match "$("$memlocus" --help)" '^memlocus info \[--json\]'
    expect_match "$("$memlocus" run --help)" '^Usage: memlocus run'
    expect_match "$("$memlocus" --version)" '^memlocus [0-9]+\.[0-9]+\.[0-9]+$'
}
check "--help and --version go to standard output" help_and_version

mistake() {
    expect_status 2 "$memlocus" "$@" >out 2>err
    expect_equal "$(<out)" ""
    expect_match "$(<err)" '^memlocus: .*--help'
}
for words in "" frobnicate --frobnicate run "run --" "run -x true" "info --yaml" "info x" \
    "info --json=yes" "run --report=xml true" "run --report-dir" "run --report-dir= true" \
    "run --log-dir -- true" "run --rep true" "report --html" "doctor a b" "check --list=x"; do
    # shellcheck disable=SC2086 # split on purpose
    check "'memlocus $words' is a usage error" mistake $words
done

# sets "OPTION..." "VARIABLE=VALUE..."
sets() {
    # shellcheck disable=SC2086 # split on purpose
    expect_equal "$("$memlocus" run $1 env 2>/dev/null | grep ^MEMLOCUS_ | sort | xargs)" "$2"
}
in_x=MEMLOCUS_REPORT_DIR=$(pwd -P)/x
check "a value may follow a space" sets "--report json --report-dir x" "MEMLOCUS_REPORT=json $in_x"
check "an optional one may be left out" sets --report MEMLOCUS_REPORT=text
check "an option may be shortened" sets "--no-z" MEMLOCUS_ZERO_COPY=no
check "--report-dir alone asks for JSON" sets --report-dir=x "MEMLOCUS_REPORT=json $in_x"
check "but not beside --timeline" sets "--timeline --report-dir=x" "$in_x MEMLOCUS_TIMELINE=yes"

keeps_a_stored_format() {
    cd "$(mktemp -d -p "$scratch")"
    echo MEMLOCUS_REPORT=text >ucx.conf
    "$memlocus" run --report-dir . true
    expect_match "$(echo memlocus.*)" '^memlocus\.[0-9]+\.txt$'
}
check "nor if ucx.conf asks for text" keeps_a_stored_format

helps_anywhere() {
    expect_match "$("$memlocus" report x --json --help)" '^Usage: memlocus report'
    expect_match "$("$memlocus" run --mps -h true)" '^Usage: memlocus run'
    expect_equal "$("$memlocus" run printf %s --help)" --help
}
check "--help works after other words, but not after run's program" helps_anywhere

full_disk() { expect_status 1 "$memlocus" info >/dev/full; }
check "output that cannot be written is a failure" full_disk

# completes LINE WORDS
completes() {
    local COMP_LINE="memlocus $1" COMP_POINT COMP_WORDS COMP_CWORD COMPREPLY=() PATH=${memlocus%/*}:$PATH
    set +eu
    trap - ERR
    # shellcheck disable=SC1091
    . /usr/share/bash-completion/bash_completion
    # shellcheck source=contrib/packaging/completions/memlocus
    . "$source_dir/contrib/packaging/completions/memlocus"
    complete -W its-own-word app
    read -ra COMP_WORDS <<<"${COMP_LINE//=/ = }"
    COMP_POINT=${#COMP_LINE} COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
    _memlocus memlocus 2>/dev/null
    expect_equal "${COMPREPLY[*]}" "$2"
}
if [[ -e /usr/share/bash-completion/bash_completion ]]; then
    mkdir results
    while IFS=: read -r line offered; do check "bash completes '$line'" completes "$line" "$offered"; done <<'TEXT'
r:report run
run --mps --rep:--report --report-dir
run --report=j:json
run --report-dir resu:results
run --report=json --log-dir x app its:its-own-word
run -- app --a=b its:its-own-word
info --h:--help --hooks
check pool-dest:pool-destroyed-first
TEXT
else
    skip "bash completes the command" "needs bash-completion"
fi

# ---- run ----

run() { "$memlocus" run -- "$@"; }

loads_adapter() { expect_match "$("$1" run cat /proc/self/maps)" "$2/libmemlocus-mpi\.so"; }
check "run loads the adapter from the build tree" \
    loads_adapter "$build_dir/src/tools/memlocus" "${adapter%/*}"

passes_arguments() {
    expect_equal "$(run printf '<%s>' '' 'a b' -- --help '*' $'\xff\n')" $'<><a b><--><--help><*><\xff\n>'
    expect_equal "$("$memlocus" run echo --json)" --json
    expect_equal "$(echo input | run cat)" input
}
check "run passes arguments and standard input on untouched" passes_arguments

changes_only_preload() {
    expect_equal "$(run env | grep -v '^_=' | sort)" \
        "$(LD_PRELOAD=$adapter env | grep -v '^_=' | sort)"
}
check "run changes no variable but LD_PRELOAD" changes_only_preload

sets_the_switch() {
    expect_equal "$("$memlocus" run --zero-copy -- printenv MEMLOCUS_ZERO_COPY 2>&1)" yes
    expect_equal "$("$memlocus" run --no-zero-copy -- printenv MEMLOCUS_ZERO_COPY 2>&1)" no
}
check "run passes --zero-copy and --no-zero-copy on as MEMLOCUS_ZERO_COPY" sets_the_switch

keeps_preload() {
    export LD_PRELOAD="libm.so.6 libdl.so.2"
    expect_equal "$(run printenv LD_PRELOAD)" "$LD_PRELOAD:$adapter"
    expect_equal "$(run "$memlocus" run printenv LD_PRELOAD)" "$LD_PRELOAD:$adapter"
}
check "run keeps the user's LD_PRELOAD first, and nesting adds nothing" keeps_preload

keeps_status() {
    expect_status 42 run sh -c 'exit 42'
    expect_status 143 run sh -c 'kill -TERM $$'
    expect_status 127 run no-such-program
    expect_status 127 run ''
    echo 'exit 7' >script
    expect_status 126 run ./script
    expect_status 126 run "$scratch"
    chmod +x script
    expect_status 7 run ./script
}
check "run's exit status is the program's, or a shell's" keeps_status

keeps_signals() {
    local with_signals=(env "--ignore-signal=PIPE,HUP" --block-signal=USR1)
    local show=(grep -E '^Sig(Blk|Ign)' /proc/self/status)
    expect_equal "$("${with_signals[@]}" "$memlocus" run "${show[@]}")" \
        "$("${with_signals[@]}" "${show[@]}")"
}
check "run keeps ignored and blocked signals" keeps_signals

leaves_driver_alone() {
    expect_status 127 env LD_DEBUG=files "$memlocus" run no-such-program 2>loaded
    expect_match "$(<loaded)" 'file=libmemlocus\.so'
    expect_status 1 grep libcuda loaded
}
check "run itself does not load the driver" leaves_driver_alone

runs_sanitized_program() {
    gcc -fsanitize=address -x c -o sanitized - <<<'
        #include <stdlib.h>
        int main(int count, char** words) { char* volatile byte = malloc(1); byte[count - 1] = 0; free(byte); }'
    export ASAN_OPTIONS=detect_leaks=0:exitcode=9 PATH=$scratch:$PATH
    run sanitized
    expect_status 9 run ./sanitized overflow 2>report
    expect_match "$(<report)" heap-buffer-overflow
    LD_PRELOAD=$(gcc -print-file-name=libasan.so) run ./sanitized
}
check "AddressSanitizer works under run, linked or preloaded" runs_sanitized_program

# Lays out an installation by hand: `make install` relinks libraries that other suites are using.
install_at() {
    local libraries
    libraries=$(objdump -p "$memlocus" | sed -n 's/.*PATH *.ORIGIN\/\([^:]*\).*/\1/p')
    mkdir -p "$1/bin/$libraries"
    libdir=$(realpath "$1/bin/$libraries")
    cp "$memlocus" "$1/bin"
    cp -a "$build_dir"/src/{api,adapter}/.libs/libmemlocus*.so.* "$libdir"
    unset LD_LIBRARY_PATH
}

runs_from() {
    install_at "$1"
    ln -sf "$1/bin/memlocus" link
    loads_adapter ./link "$libdir"
}
check "run works from a moved prefix" runs_from "$scratch/moved"
check "run works from a path with a space" runs_from "$scratch/my tools"

refuses_colon() {
    install_at "$scratch/a:b"
    expect_status 125 "$scratch/a:b/bin/memlocus" run true 2>err
    expect_match "$(<err)" "cannot preload .*a:b"
}
check "run refuses a path with a colon" refuses_colon

misses_adapter() {
    install_at "$scratch/partial"
    rm "$libdir"/libmemlocus-mpi.*
    expect_status 125 partial/bin/memlocus run true 2>err
    expect_match "$(<err)" "libmemlocus-mpi.so is missing from $libdir"
}
check "run says where the adapter is missing" misses_adapter

# ---- info ----

info_has() { "$memlocus" info --json | tee /dev/stderr | jq -e "$1"; }

check "info --json describes the driver, the hooks and the settings" info_has '
    .schema_version == 1 and (.driver.path | contains("libcuda.so")) and .driver.version >= 12000
    and any(.hooks[]; .table == "territory" and .installed != "none")
    and all(.hooks[]; .installed != "none" or .reason != "")
    and (.config.UCX_MEM_EVENTS | .value == "yes" and .source == "default")'

explains_mode() {
    export UCX_MEM_CUDA_HOOK_MODE=None
    info_has '.mode == "none" and .reason != "" and all(.hooks[]; .installed == "none")'
    "$memlocus" info --hooks >out
    expect_match "$(<out)" '^Hooks +0 of [1-9][0-9]+ are installed$'
    expect_match "$(<out)" '^Driver +/.*libcuda\.so.* \(CUDA 1[0-9]\.[0-9]\)$'
    expect_match "$(<out)" '^Reason +.*UCX_MEM_CUDA_HOOK_MODE'
    expect_match "$(<out)" '^cuMemAlloc_v2 +driver +none +[^ ]'
    expect_match "$(<out)" '^UCX_MEM_CUDA_HOOK_MODE +none +environment$'
}
check "info gives the reason for a fallback mode" explains_mode

is_short() { (($("$memlocus" info | wc -l) <= 40)); }
check "info fits on a screen" is_short

skips_a_huge_file() {
    cd "$(mktemp -d -p "$scratch")"
    truncate --size 1T ucx.conf
    expect_match "$(timeout 60 "$memlocus" info 2>&1)" 'ucx.conf is ignored'
}
check "info does not read a ucx.conf that is too large" skips_a_huge_file

survives_any_bytes() {
    export UCX_CONFIG_DIR=$scratch/$'"\\\n\e[31m\xc2\x9b\xff\xc0\x80\xed\xa0\x80\xe2\x82\xac\xe2'
    mkdir "$UCX_CONFIG_DIR"
    echo MEMLOCUS_UCX=no >"$UCX_CONFIG_DIR/ucx.conf"
    info_has '.config.MEMLOCUS_UCX.source | endswith(
        "/\"\\\n\u001b[31m\u009b" + "\ufffd" * 6 + "\u20ac\ufffd/ucx.conf:1")'
    { "$memlocus" info && "$memlocus" info --json; } >out
    expect_equal "$(tr -d '\n -~' <out)" $'\xe2\x82\xac\xe2\x82\xac'
}
check "info escapes whatever bytes a path holds" survives_any_bytes

# ---- The log ----

warned() { env MEMLOCUS_UCX=perhaps "$@" true 2>&1; }
warning='memlocus\[[0-9]+\] warning: .*MEMLOCUS_UCX cannot be'

names_its_origin() {
    expect_match "$(warned "$memlocus" run)" "^$HOSTNAME $warning"
    expect_match "$(warned SLURM_PROCID=12 "$memlocus" run)" "^$HOSTNAME rank 12 $warning"
}
check "a line of the log names the host, and the rank" names_its_origin

logs_to_files() {
    expect_equal "$(warned PMI_RANK=3 "$memlocus" run --log-dir 'a b/logs')" ""
    expect_equal "$(warned PMI_RANK=4 MEMLOCUS_LOG_DIR='a b/logs' "$memlocus" run)" ""
    expect_match "$(cat 'a b'/logs/memlocus.rank3.*.log)" " rank 3 $warning"
    expect_match "$(cat 'a b'/logs/memlocus.rank4.*.log)" " rank 4 $warning"
    "$memlocus" run --log-dir quiet true
    expect_equal "$(ls quiet)" ""
}
check "each rank that has something to log gets a file" logs_to_files

cannot_log_there() {
    expect_status 125 "$memlocus" run --log-dir /dev/null/logs true
    expect_status 125 "$memlocus" run --log-dir "$(printf 'long/%.0s' {1..60})" true
    expect_match "$(warned MEMLOCUS_LOG_DIR=/dev/null/logs "$memlocus" run)" "$warning"
}
check "a bad directory stops the command, and sends the library's lines to standard error" cannot_log_there

# ---- Without a working driver ----

# quiet_with DIRECTORY, which holds the libcuda.so.1 to meet, if any
quiet_with() {
    use_system_driver
    export LD_LIBRARY_PATH=$1:$LD_LIBRARY_PATH
    "$memlocus" info >out 2>err
    expect_match "$(<out)" '^Mode '
    expect_equal "$(run printf hello 2>>err)" hello
    expect_equal "$(<err)" ""
}

without_driver() {
    mkdir absent
    # A machine's own driver can only be hidden behind one that does not load.
    if [[ $(PATH=$PATH:/sbin ldconfig -p) == *libcuda.so.1* ]]; then : >absent/libcuda.so.1; fi
    quiet_with "$scratch/absent"
    info_has '.driver.path == null and .reason != ""'
}
check "with no driver, info says so and all is quiet" without_driver

# with_stub [LIBRARY]: by default, one whose every entry returns CUDA_ERROR_STUB_LIBRARY
with_stub() {
    cd "$(mktemp -d -p "$scratch")"
    if (($#)); then
        cp "$1" libcuda.so.1
    else
        nm -D --defined-only "$build_dir/test/sim/.libs/libcuda.so.1" |
            awk '$3 ~ /^cu[A-Z]/ { sub(/@.*/, ""); print "int " $3 "(void) { return 34; }" }' |
            gcc -O2 -shared -fPIC -Wl,-soname,libcuda.so.1 -x c -o libcuda.so.1 -
    fi
    quiet_with "$PWD"
    info_has '.reason != ""'
}
check "with a stub driver, all is quiet" with_stub
toolkit_stub=${CUDA_HOME:-/usr/local/cuda}/lib64/stubs/libcuda.so
[[ ! -e $toolkit_stub ]] || check "with the toolkit's stub, all is quiet" with_stub "$toolkit_stub"
