#!/usr/bin/env bash
# memlocus.hpp: its owners, its allocator and its resource.
# shellcheck source=test/support/suite.sh
. "$(dirname "$0")/../support/suite.sh"

gtest "C++17" test/api/cxx/cxx_test

serves_cccl() { expect_equal "$("$build_dir/test/api/cxx/cccl_resource")" "device, 1 held, then 0"; }

# Without the toolkit there are no concepts to check the resource against.
if [[ -x $build_dir/test/api/cxx/cccl_resource ]]; then
    check "a resource allocates through cuda::mr's own reference" serves_cccl
fi
