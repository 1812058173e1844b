#!/usr/bin/env bash
# .ci/layers tells good includes from bad ones.
# shellcheck source=test/support/suite.sh
. "$(dirname "$0")/../support/suite.sh"
not_on_gpu

# judges STATUS DIRECTORY HEADER
judges() {
    rm -rf src && mkdir -p "src/$2"
    echo "#include $3" >"src/$2/file.cpp"
    expect_status "$1" "$source_dir/.ci/layers" src
}
check "a layer may use an earlier one" judges 0 cuda '"cache/records.hpp"'
check "a layer may not use a later one" judges 1 cache '"cuda/driver.hpp"'
check "nor in angle brackets" judges 1 hook/x86_64 '<cache/records.hpp>'
check "nor by a relative path" judges 1 cache '"../cuda/driver.hpp"'
check "a layer may not use a client" judges 1 api '"tools/json.hpp"'
check "a client may use the driver's declarations" judges 0 tools '"cuda/abi.hpp"'
check "a client may not use the core's state" judges 1 tools '"track/mode.hpp"'
check "an adapter may use any layer" judges 0 adapter '"report/collector.hpp"'
check "the Python package may use the patcher" judges 0 python '"hook/import_patch.hpp"'
check "the command may not" judges 1 tools '"hook/import_patch.hpp"'
check "a new directory must be given a place" judges 1 extra '<span>'
