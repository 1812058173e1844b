#!/usr/bin/env bash
# Replays the fuzzers' corpus.
# shellcheck source=test/support/suite.sh
. "$(dirname "$0")/../support/suite.sh"
not_on_gpu

replays() { "$build_dir/test/fuzz/$1" "$source_dir/test/fuzz/corpus/$1"/*; }

targets=(config maps share aarch64)
if grep -q '^ZYDIS_LIBS = .' "$build_dir/Makefile"; then targets+=(x86_64); fi
for target in "${targets[@]}"; do
    check "the $target corpus keeps its properties" replays "$target"
done
