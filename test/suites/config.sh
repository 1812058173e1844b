#!/usr/bin/env bash
# Settings: their syntax, and where they are looked for.
# shellcheck source=test/support/suite.sh
. "$(dirname "$0")/../support/suite.sh"
not_on_gpu

gtest config test/base/config_test
