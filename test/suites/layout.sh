#!/usr/bin/env bash
# Layouts, against a list of their bytes.
# shellcheck source=test/support/suite.sh
. "$(dirname "$0")/../support/suite.sh"
not_on_gpu

gtest layout test/layout/layout_test
