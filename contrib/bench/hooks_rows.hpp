// The operations whose cost hooks.cpp compares, and the process that performs them.
#pragma once

#include <chrono>
#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "support/driver.hpp"

namespace mlc::bench {

enum class Operation { kModule, kPool, kRetain, kRetainBusy, kContext, kAlloc, kAsync, kLookup };

struct Row {
    std::string name;
    Operation operation;
    bool pooled = false;  // where the live buffers come from
    std::size_t live = 0;
    unsigned threads = 1;
};

// Among rows of one source, the number of live buffers only grows.
std::vector<Row> all_rows();

enum class Contender { kUnhooked, kHooked, kNoDriver };

// One for each process.
class Workload {
  public:
    // `scale` divides every number of live buffers.
    Workload(Contender contender, std::size_t scale);

    // Repeats the row's operation for `duration`, and at least once. Returns nanoseconds for each.
    double burst(const Row& row, std::chrono::milliseconds duration);

  private:
    void grow_to(const Row& row);
    const std::string& module_image();

    Contender contender_;
    std::size_t scale_;
    std::optional<Driver> cuda_;
    std::size_t live_ = 0;
    std::string module_image_;
};

}  // namespace mlc::bench
