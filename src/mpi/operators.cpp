#include "mpi/operators.hpp"

#include <algorithm>
#include <bit>
#include <string_view>

#include "mpi/datatype.hpp"
#include "mpi/pmpi.hpp"

namespace mlc::mpi {
namespace {

using transfer::kernel::Arithmetic, transfer::kernel::Number, transfer::kernel::Operator;

template <class... Operators>
constexpr unsigned set_of(Operators... operators) {
    return ((1U << static_cast<unsigned>(operators)) | ...);
}

constexpr unsigned kAdding = set_of(Operator::kSum, Operator::kProduct);
constexpr unsigned kOrdering = set_of(Operator::kMinimum, Operator::kMaximum);
constexpr unsigned kLogical =
    set_of(Operator::kLogicalAnd, Operator::kLogicalOr, Operator::kLogicalXor);
constexpr unsigned kBitwise = set_of(Operator::kAnd, Operator::kOr, Operator::kXor);

struct Family {
    Number number;
    unsigned operators;
    std::string_view names;  // without MPI_, and each between spaces
};

// A type's name is the one thing that the three binary interfaces share.
constexpr Family kFamilies[] = {
    {Number::kReal, kAdding | kOrdering, " FLOAT DOUBLE REAL REAL4 REAL8 DOUBLE_PRECISION "},
    {Number::kSigned, kAdding | kOrdering | kLogical | kBitwise,
     " SIGNED_CHAR SHORT INT LONG LONG_LONG LONG_LONG_INT INT8_T INT16_T INT32_T INT64_T "},
    {Number::kUnsigned, kAdding | kOrdering | kLogical | kBitwise,
     " UNSIGNED_CHAR UNSIGNED_SHORT UNSIGNED UNSIGNED_LONG UNSIGNED_LONG_LONG UINT8_T UINT16_T "
     "UINT32_T UINT64_T "},
    {Number::kSigned, kAdding | kOrdering | kBitwise,
     " INTEGER INTEGER1 INTEGER2 INTEGER4 INTEGER8 AINT OFFSET COUNT "},
    {Number::kComplex, kAdding,
     " C_COMPLEX C_FLOAT_COMPLEX C_DOUBLE_COMPLEX CXX_FLOAT_COMPLEX CXX_DOUBLE_COMPLEX COMPLEX "
     "COMPLEX8 COMPLEX16 DOUBLE_COMPLEX "},
    {Number::kUnsigned, kLogical, " C_BOOL CXX_BOOL LOGICAL LOGICAL1 LOGICAL2 LOGICAL4 LOGICAL8 "},
    {Number::kUnsigned, kBitwise, " BYTE "},
};

const Family* family_of(Handle type) {
    constexpr std::string_view kPrefix = "MPI_";
    std::array<char, 256> name{};
    int length = 0;
    pmpi.Type_get_name(type, name.data(), &length);
    if (!std::string_view(name.data()).starts_with(kPrefix)) return nullptr;
    name[kPrefix.size() - 1] = name[length] = ' ';
    const std::string_view word(&name[kPrefix.size() - 1], length - kPrefix.size() + 2);
    const auto* const found = std::ranges::find_if(kFamilies, [&](const Family& family) {
        return family.names.find(word) != family.names.npos;
    });
    return found != std::end(kFamilies) ? found : nullptr;
}

}  // namespace

std::optional<Operator> operator_of(Handle op) {
    const auto* const found = std::ranges::find(abi.operators, op);
    if (found == abi.operators.end()) return std::nullopt;
    return static_cast<Operator>(found - abi.operators.begin());
}

std::optional<Arithmetic> arithmetic_of(Handle op, Handle type) {
    const std::optional<Operator> which = operator_of(op);
    const std::uint64_t size = which ? plain_size_of(type) : 0;
    const Family* const family = size != 0 ? family_of(type) : nullptr;
    if (!which || family == nullptr || (family->operators & set_of(*which)) == 0)
        return std::nullopt;
    const std::uint64_t width = family->number == Number::kComplex ? size / 2 : size;
    const bool is_integer =
        family->number == Number::kSigned || family->number == Number::kUnsigned;
    if (width > 8 || !std::has_single_bit(width) || (width < 4 && !is_integer)) return std::nullopt;
    return Arithmetic{*which, family->number, static_cast<std::uint8_t>(width)};
}

}  // namespace mlc::mpi
