// Output that cannot hurt the host program.
#pragma once

#include <string_view>

namespace mlc {

// Writes all of `text`, or returns false with errno set. It raises neither SIGPIPE nor SIGXFSZ, is
// not a cancellation point, and is safe in a signal handler.
bool write_harmlessly(int file, std::string_view text);

// False if standard error has been closed, since its number may now belong to a data file.
bool has_standard_error();

// From now on, a standard error that has become another file counts as closed, unless it is a
// terminal. Nothing tells a redirection from a data file that took the number.
void keep_to_first_standard_error();

}  // namespace mlc
