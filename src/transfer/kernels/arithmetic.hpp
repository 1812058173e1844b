// MPI's predefined operators, on sixteen bytes at a time. The CPU and the GPU give the same bits.
#pragma once

#include "transfer/kernels/launch.hpp"

namespace mlc::transfer::kernel {

enum class Operator : uint8_t {
    kSum,
    kProduct,
    kMinimum,
    kMaximum,
    kLogicalAnd,
    kLogicalOr,
    kLogicalXor,
    kAnd,
    kOr,
    kXor,
};

enum class Number : uint8_t { kSigned, kUnsigned, kReal, kComplex };

struct Arithmetic {
    Operator op;
    Number number;
    uint8_t width;  // in bytes, of a number or of a complex one's real part
};

template <class T>
struct Lanes {
    T at[sizeof(Widest) / sizeof(T)];
};

template <class To, class From>
MLC_DEVICE inline To same_bits(From from) {
    To to;
    __builtin_memcpy(&to, &from, sizeof to);
    return to;
}

template <class T, class Function>
MLC_DEVICE inline Widest for_each_lane(Widest left, Widest right, Function function) {
    auto lefts = same_bits<Lanes<T>>(left);
    const auto rights = same_bits<Lanes<T>>(right);
    MLC_UNROLL
    for (unsigned lane = 0; lane < sizeof(Widest) / sizeof(T); ++lane) {
        lefts.at[lane] = static_cast<T>(function(lefts.at[lane], rights.at[lane]));
    }
    return same_bits<Widest>(lefts);
}

// T is unsigned. Signed numbers compare as such once their top bits are flipped.
template <class T>
MLC_DEVICE inline Widest combine_integers(Arithmetic how, Widest left, Widest right) {
    const auto each = [&](auto function) { return for_each_lane<T>(left, right, function); };
    const T flip = how.number == Number::kSigned ? T{1} << (8 * sizeof(T) - 1) : 0;
    const bool keeps_lesser = how.op == Operator::kMinimum;
    switch (how.op) {
        case Operator::kSum: return each([](T a, T b) { return a + b; });
        case Operator::kProduct: return each([](T a, T b) { return 1U * a * b; });
        case Operator::kLogicalAnd: return each([](T a, T b) { return a != 0 && b != 0; });
        case Operator::kLogicalOr: return each([](T a, T b) { return (a | b) != 0; });
        case Operator::kLogicalXor: return each([](T a, T b) { return (a != 0) != (b != 0); });
        default:
            return each(
                [=](T a, T b) { return ((a ^ flip) < (b ^ flip)) == keeps_lesser ? a : b; });
    }
}

// Processors differ in the NaN that they make.
template <class T>
MLC_DEVICE inline T with_usual_nan(T number) {
    // NOLINTNEXTLINE(misc-redundant-expression)
    return number == number ? number : static_cast<T>(same_bits<float>(0x7fc00000U));
}

// It is rounded, where a compiler might fuse it with the next addition.
#ifdef __CUDA_ARCH__
MLC_DEVICE inline float product(float a, float b) {
    asm("mul.rn.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
    return a;
}
MLC_DEVICE inline double product(double a, double b) {
    asm("mul.rn.f64 %0, %0, %1;" : "+d"(a) : "d"(b));
    return a;
}
#else
template <class T>
MLC_DEVICE inline T product(T a, T b) {
    const volatile T rounded = a * b;
    return rounded;
}
#endif

template <class T>
MLC_DEVICE inline Widest combine_reals(Arithmetic how, Widest left, Widest right) {
    struct Complex {
        T real, imaginary;
    };
    const auto each = [&](auto function) { return for_each_lane<T>(left, right, function); };
    if (how.op == Operator::kSum) return each([](T a, T b) { return with_usual_nan(a + b); });
    if (how.op == Operator::kMinimum) return each([](T a, T b) { return a < b ? a : b; });
    if (how.op == Operator::kMaximum) return each([](T a, T b) { return a > b ? a : b; });
    if (how.number == Number::kReal) return each([](T a, T b) { return with_usual_nan(a * b); });
    return for_each_lane<Complex>(left, right, [](Complex a, Complex b) {
        return Complex{with_usual_nan(product(a.real, b.real) - product(a.imaginary, b.imaginary)),
                       with_usual_nan(product(a.real, b.imaginary) + product(a.imaginary, b.real))};
    });
}

MLC_DEVICE inline Widest combine(Arithmetic how, Widest left, Widest right) {
    if (how.number == Number::kReal || how.number == Number::kComplex) {
        return how.width == 4 ? combine_reals<float>(how, left, right)
                              : combine_reals<double>(how, left, right);
    }
    if (how.op == Operator::kAnd) return {left.low & right.low, left.high & right.high};
    if (how.op == Operator::kOr) return {left.low | right.low, left.high | right.high};
    if (how.op == Operator::kXor) return {left.low ^ right.low, left.high ^ right.high};
    if (how.width == 4) return combine_integers<uint32_t>(how, left, right);
    if (how.width == 8) return combine_integers<uint64_t>(how, left, right);
    if (how.width == 2) return combine_integers<uint16_t>(how, left, right);
    return combine_integers<uint8_t>(how, left, right);
}

}  // namespace mlc::transfer::kernel
