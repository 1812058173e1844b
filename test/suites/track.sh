#!/usr/bin/env bash
# The life of a record, over a fake driver.
# shellcheck source=test/support/suite.sh
. "$(dirname "$0")/../support/suite.sh"

gtest track test/track/track_test
