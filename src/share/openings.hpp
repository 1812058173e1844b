// mlc_share_open and mlc_share_close: which ranges are open, and by what kind of mapping.
#pragma once

#include "base/range.hpp"
#include "share/error.hpp"
#include "share/token.hpp"

namespace mlc::share {

Error open(const Token& token, Address& address);
Error close(Address address);

}  // namespace mlc::share
