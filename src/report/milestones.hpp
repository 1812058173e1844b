// What the preload tells the report about the MPI's life. Each goes to mlc_report_adapter as the
// detail of a name that no adapter has. Header-only, because the adapters use it too.
#pragma once

namespace mlc::report::milestone {

constexpr const char* kName = "_memlocus_milestone";

constexpr const char* kAbort = "abort";
constexpr const char* kBeforeHandlers = "before-handlers";  // the MPI sets its signal handlers
constexpr const char* kAfterHandlers = "after-handlers";

}  // namespace mlc::report::milestone
