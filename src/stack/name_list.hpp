// The lists by which UCX and Open MPI choose among their parts: "a,b" allows those, "^a,b" allows
// all others, and an empty list allows everything.
#pragma once

#include <string_view>

#include "base/function_ref.hpp"
#include "base/strings.hpp"

namespace mlc::stack {

class NameList {
  public:
    explicit NameList(std::string_view text) : names_(text), denies_(skip(names_, "^")) {}

    bool denies() const { return denies_; }

    void for_each(FunctionRef<void(std::string_view)> visit) const {
        for (std::string_view rest = names_; !rest.empty(); take(rest, 1)) {
            if (const std::string_view name = take(rest, rest.find(',')); !name.empty())
                visit(name);
        }
    }

    // `matches` says whether an item of the list stands for the part in question.
    bool allows(FunctionRef<bool(std::string_view)> matches) const {
        bool is_listed = false;
        for_each([&](std::string_view name) { is_listed = is_listed || matches(name); });
        return names_.empty() || is_listed != denies_;
    }

    bool allows_component(std::string_view component) const {
        return allows([&](std::string_view name) { return name == component; });
    }

    // For UCX_TLS. "cuda" stands for each CUDA transport, and a backslash rules out such aliases.
    // "NAME:aux" only serves to set connections up, so it does not match.
    bool allows_cuda_transport(std::string_view transport) const {
        return allows([&](std::string_view name) {
            if (name == "cuda" || name == "all") return true;
            skip(name, "\\");
            return name == transport;
        });
    }

  private:
    std::string_view names_;
    bool denies_;
};

}  // namespace mlc::stack
