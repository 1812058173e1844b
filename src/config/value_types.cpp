#include "config/value_types.hpp"

#include <cinttypes>
#include <cstdio>
#include <span>

#include "base/strings.hpp"
#include "memlocus.h"

namespace mlc::config {
namespace {

struct Word {
    std::string_view spellings;  // separated by spaces; the first is canonical
    std::uint64_t number;
};

constexpr Word kYes{"yes y on 1 true", 1};
constexpr Word kNo{"no n off 0 false", 0};
constexpr Word kBooleans[] = {kYes, kNo};
constexpr Word kTernaries[] = {kYes, kNo, {"try maybe auto", 1}};
constexpr Word kHooks[] = {{"none", 0}, {"bistro", MLC_HOOKS_BISTRO}, {"reloc", MLC_HOOKS_RELOC}};
constexpr Word kReports[] = {kNo, {"text yes y on 1 true", 1}, {"json", 2}};
constexpr Word kUnloadModes[] = {{"lazy", 0}, {"now", 0}, {"none", 0}};
constexpr Word kLogLevels[] = {
    {"fatal", MLC_LOG_FATAL},
    {"error", MLC_LOG_ERROR},
    {"warn warning", MLC_LOG_WARN},
    {"diag", MLC_LOG_DIAG},
    {"info", MLC_LOG_INFO},
    {"debug", MLC_LOG_DEBUG},
    {"trace req data async func poll", MLC_LOG_TRACE},
};
constexpr Word kSizeWords[] = {{"inf", UINT64_MAX}, {"auto", UINT64_MAX - 1}};
constexpr Word kSizeUnits[] = {
    {"b", 1},
    {"k kb kib", 1ULL << 10},
    {"m mb mib", 1ULL << 20},
    {"g gb gib", 1ULL << 30},
    {"t tb tib", 1ULL << 40},
};
constexpr Word kTimeUnits[] = {{"m", 0}, {"s", 0}, {"ms", 0}, {"us", 0}, {"ns", 0}};

Value make_value(std::string_view text, std::uint64_t number) {
    Value value{.number = number};
    std::ranges::transform(take(text, sizeof value.text - 1), value.text, lower_case);
    return value;
}

std::string_view take_item(std::string_view& list, char separator) {
    const std::string_view item = take(list, list.find(separator));
    take(list, 1);
    return item;
}

std::string_view take_digits(std::string_view& text) {
    return take(text, text.find_first_not_of("0123456789"));
}

std::optional<Value> look_up(std::span<const Word> words, std::string_view text) {
    for (const Word& word : words) {
        std::string_view rest = word.spellings;
        const std::string_view canonical = take_item(rest, ' ');
        for (std::string_view one = canonical; !one.empty(); one = take_item(rest, ' ')) {
            if (equal_in_any_case(one, text)) return make_value(canonical, word.number);
        }
    }
    return std::nullopt;
}

template <const auto& kWords>
std::optional<Value> parse_word(std::string_view text) {
    return look_up(kWords, text);
}

std::optional<Value> parse_hook_list(std::string_view text) {
    std::uint64_t hooks = 0;
    while (!text.empty()) {
        const std::string_view item = unquoted(take_item(text, ','));
        if (item.empty()) continue;
        const std::optional<Value> one = look_up(kHooks, item);
        if (!one) return std::nullopt;
        hooks |= one->number;
    }
    static_assert(MLC_HOOKS_BISTRO == 1 && MLC_HOOKS_RELOC == 2);
    constexpr const char* kByBits[] = {"none", "bistro", "reloc", "bistro,reloc"};
    return make_value(kByBits[hooks], hooks);
}

std::optional<Value> parse_size(std::string_view text) {
    const std::string_view digits = take_digits(text);
    if (digits.empty()) return look_up(kSizeWords, text);
    const std::optional<Value> unit = look_up(kSizeUnits, text.empty() ? "b" : trimmed(text));
    if (!unit) return std::nullopt;

    Value size;
    for (const char digit : digits) {
        if (__builtin_mul_overflow(size.number, 10, &size.number) ||
            __builtin_add_overflow(size.number, digit - '0', &size.number)) {
            return std::nullopt;
        }
    }
    if (__builtin_mul_overflow(size.number, unit->number, &size.number)) return std::nullopt;
    std::snprintf(size.text, sizeof size.text, "%" PRIu64, size.number);
    return size;
}

std::optional<Value> parse_duration(std::string_view text) {
    std::string_view rest = text;
    std::size_t digits = take_digits(rest).size();
    if (skip(rest, ".")) digits += take_digits(rest).size();
    if (skip(rest, "e-") || skip(rest, "e+") || skip(rest, "e")) {
        if (take_digits(rest).empty()) return std::nullopt;
    }
    const std::string_view amount = take(text, text.size() - rest.size());
    const std::optional<Value> unit = look_up(kTimeUnits, rest.empty() ? "s" : trimmed(rest));
    constexpr std::size_t kMaxAmountLength = 29;
    if (digits == 0 || !unit || amount.size() > kMaxAmountLength) return std::nullopt;

    Value duration = make_value(amount, 0);
    std::ranges::copy(std::string_view(unit->text), duration.text + amount.size());
    return duration;
}

std::optional<Value> parse_text(std::string_view text) {
    Value value;
    if (text.size() >= sizeof value.text) return std::nullopt;
    std::ranges::copy(text, value.text);
    return value;
}

}  // namespace

constinit const Type kBoolean{"yes, no", parse_word<kBooleans>};
constinit const Type kTernary{"try, yes, no", parse_word<kTernaries>};
constinit const Type kHookMode{"bistro, reloc, none", parse_word<kHooks>};
constinit const Type kHookModes{"a comma-separated list of bistro, reloc, none", parse_hook_list};
constinit const Type kLogLevel{"fatal, error, warn, diag, info, debug, trace",
                               parse_word<kLogLevels>};
constinit const Type kUnloadMode{"lazy, now, none", parse_word<kUnloadModes>};
constinit const Type kDuration{"a number with m, s, ms, us or ns", parse_duration};
constinit const Type kSize{"a number with an optional K, M, G or T; inf; auto", parse_size};
constinit const Type kReport{"no, text, json", parse_word<kReports>};
constinit const Type kPath{"a path of up to 255 bytes", parse_text};
constinit const Type kText{"up to 255 bytes", parse_text};

}  // namespace mlc::config
