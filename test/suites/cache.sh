#!/usr/bin/env bash
# The data structures of src/cache, without any driver.
# shellcheck source=test/support/suite.sh
. "$(dirname "$0")/../support/suite.sh"

gtest cache test/cache/cache_test
