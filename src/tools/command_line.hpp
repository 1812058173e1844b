// The command line of each subcommand: its options, its help, and its mistakes.
#pragma once

#include <functional>
#include <initializer_list>
#include <span>
#include <string_view>

namespace mlc::tools {

// The subcommand's name and what follows it. A null pointer comes next, as in argv.
using Arguments = std::span<char*>;

struct Option {
    enum Value { kNone, kRequired, kChoice };

    const char* name;
    std::function<void(const char* value)> take;  // null for no value
    Value value = kNone;
    std::initializer_list<std::string_view> choices = {};  // one of them may follow, for kChoice
};

inline Option flag(const char* name, bool& is_given) {
    return {name, [&is_given](const char*) { is_given = true; }};
}

enum class OptionsEnd { kAtTheLastWord, kAtTheFirstOperand };

// Takes each option, and returns the operands. It ends the process after --help or a mistake.
Arguments parse(Arguments arguments, std::initializer_list<Option> options,
                OptionsEnd end = OptionsEnd::kAtTheLastWord);

// Describes every subcommand.
void print_help();

// Fails with status 2, and points to --help.
int usage_error(std::string_view message);

}  // namespace mlc::tools
