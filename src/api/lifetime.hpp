#pragma once

namespace mlc::api {

// Between mlc_init and its mlc_finalize.
bool initialized();

}  // namespace mlc::api
