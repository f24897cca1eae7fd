// Vector types of the target being compiled, and the few operations that xsimd lacks or does slowly.
// This is the only file with intrinsics. Include it from *.simd.cpp files alone.
#pragma once
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <xsimd/xsimd.hpp>

#if defined(__GNUC__)
#define LEVAN_INLINE inline __attribute__((always_inline))
#define LEVAN_FLATTEN __attribute__((flatten, noinline))
#define LEVAN_UNROLL _Pragma("GCC unroll 32")
#define LEVAN_UNROLL_4 _Pragma("GCC unroll 4")
#define LEVAN_NO_UNROLL _Pragma("GCC unroll 1")
#else
#define LEVAN_INLINE __forceinline
#define LEVAN_FLATTEN
#define LEVAN_UNROLL
#define LEVAN_UNROLL_4
#define LEVAN_NO_UNROLL
#include <intrin.h>
#endif

namespace levan::LEVAN_TARGET {

using Floats = xsimd::batch<float>;
using Doubles = xsimd::batch<double>;
using Ints = xsimd::batch<std::int32_t>;
using Quad = xsimd::make_sized_batch_t<float, 4>;
constexpr int kFloats = int(Floats::size);
constexpr int kDoubles = int(Doubles::size);
constexpr int kRegisters = XSIMD_WITH_AVX512F || XSIMD_WITH_NEON64 ? 32 : 16;

LEVAN_INLINE Floats load(const float* from) { return Floats::load_unaligned(from); }
LEVAN_INLINE Doubles load(const double* from) { return Doubles::load_unaligned(from); }
LEVAN_INLINE void store(float* to, Floats value) { value.store_unaligned(to); }
LEVAN_INLINE void store(double* to, Doubles value) { value.store_unaligned(to); }

LEVAN_INLINE void prefetch([[maybe_unused]] const void* address) {
#if defined(__GNUC__)
  __builtin_prefetch(address);
#endif
}

template <int kCount, class Number>
LEVAN_INLINE void prefetch_all(const Number* values) {
  LEVAN_UNROLL
  for (int i = 0; i < kCount; i += 64 / int(sizeof(Number))) prefetch(values + i);
}

// kFloats bytes as floats.
LEVAN_INLINE Floats bytes_to_floats(const std::uint8_t* from) {
#if XSIMD_WITH_AVX512F
  return _mm512_cvtepi32_ps(_mm512_cvtepu8_epi32(_mm_loadu_si128(reinterpret_cast<const __m128i*>(from))));
#elif XSIMD_WITH_AVX2
  return _mm256_cvtepi32_ps(_mm256_cvtepu8_epi32(_mm_loadl_epi64(reinterpret_cast<const __m128i*>(from))));
#elif XSIMD_WITH_SSE2
  const __m128i zero = _mm_setzero_si128();
  return _mm_cvtepi32_ps(_mm_unpacklo_epi16(_mm_unpacklo_epi8(_mm_loadu_si32(from), zero), zero));
#else
  return Floats::load_unaligned(from);
#endif
}

// kDoubles bytes as doubles.
LEVAN_INLINE Doubles bytes_to_doubles(const std::uint8_t* from) {
#if XSIMD_WITH_AVX512F
  return _mm512_cvtepi32_pd(_mm256_cvtepu8_epi32(_mm_loadl_epi64(reinterpret_cast<const __m128i*>(from))));
#elif XSIMD_WITH_AVX2
  return _mm256_cvtepi32_pd(_mm_cvtepu8_epi32(_mm_loadu_si32(from)));
#else
  return Doubles(double(from[0]), double(from[1]));
#endif
}

// Adds to each lane of `sums` the products of its four bytes in `plain`, from 0 to 127, and in `signs`, from -127 to
// 127.
LEVAN_INLINE Ints dot_bytes(Ints sums, Ints plain, Ints signs) {
#if defined(__AVX512VNNI__)
  return _mm512_dpbusd_epi32(sums, plain, signs);
#elif XSIMD_WITH_AVX512F
  return sums + Ints(_mm512_madd_epi16(_mm512_maddubs_epi16(plain, signs), _mm512_set1_epi16(1)));
#elif XSIMD_WITH_AVX2
  return sums + Ints(_mm256_madd_epi16(_mm256_maddubs_epi16(plain, signs), _mm256_set1_epi16(1)));
#elif XSIMD_WITH_SSE2
  const __m128i even = _mm_madd_epi16(plain & Ints(0x00FF00FF), _mm_srai_epi16(_mm_slli_epi16(signs, 8), 8));
  return sums + Ints(even) + Ints(_mm_madd_epi16(_mm_srli_epi16(plain, 8), _mm_srai_epi16(signs, 8)));
#elif defined(__ARM_FEATURE_DOTPROD)
  return vdotq_s32(sums, vreinterpretq_s8_s32(plain), vreinterpretq_s8_s32(signs));
#else
  const int8x16_t a = vreinterpretq_s8_s32(plain), b = vreinterpretq_s8_s32(signs);
  return vpadalq_s16(sums, vpaddq_s16(vmull_s8(vget_low_s8(a), vget_low_s8(b)), vmull_high_s8(a, b)));
#endif
}

// As dot_bytes, but up to twice as fast where each lane is kept as two 16-bit sums, of its first and its last two
// bytes. Those must not overflow. Start from zero, and end with join_halves.
#if XSIMD_WITH_AVX512F && !defined(__AVX512VNNI__)
LEVAN_INLINE Ints dot_in_halves(Ints sums, Ints plain, Ints signs) {
  return _mm512_add_epi16(sums, _mm512_maddubs_epi16(plain, signs));
}
LEVAN_INLINE Ints join_halves(Ints sums) { return _mm512_madd_epi16(sums, _mm512_set1_epi16(1)); }
#elif XSIMD_WITH_AVX2 && !XSIMD_WITH_AVX512F
LEVAN_INLINE Ints dot_in_halves(Ints sums, Ints plain, Ints signs) {
  __m256i next = _mm256_add_epi16(sums, _mm256_maddubs_epi16(plain, signs));
#if defined(__GNUC__)
  asm("" : "+x"(next));  // keeps the compiler from regrouping the sums, for which it lacks the registers
#endif
  return next;
}
LEVAN_INLINE Ints join_halves(Ints sums) { return _mm256_madd_epi16(sums, _mm256_set1_epi16(1)); }
#else
LEVAN_INLINE Ints dot_in_halves(Ints sums, Ints plain, Ints signs) { return dot_bytes(sums, plain, signs); }
LEVAN_INLINE Ints join_halves(Ints sums) { return sums; }
#endif

// Adds to each lane of `sums` the products of its two 16-bit numbers in `a` and `b`. Sums wrap around.
LEVAN_INLINE Ints dot_shorts(Ints sums, Ints a, Ints b) {
#if defined(__AVX512VNNI__)
  __m512i next = _mm512_dpwssd_epi32(sums, a, b);
#elif XSIMD_WITH_AVX512F
  __m512i next = _mm512_add_epi32(sums, _mm512_madd_epi16(a, b));
#elif XSIMD_WITH_AVX2
  __m256i next = _mm256_add_epi32(sums, _mm256_madd_epi16(a, b));
#elif XSIMD_WITH_SSE2
  __m128i next = _mm_add_epi32(sums, _mm_madd_epi16(a, b));
#else
  const int16x8_t x = vreinterpretq_s16_s32(a), y = vreinterpretq_s16_s32(b);
  const Ints next = sums + Ints(vpaddq_s32(vmull_s16(vget_low_s16(x), vget_low_s16(y)), vmull_high_s16(x, y)));
#endif
#if defined(__GNUC__) && XSIMD_WITH_SSE2
  asm("" : "+v"(next));  // as in dot_in_halves
#endif
  return next;
}

// Each lane must fit 16 bits.
LEVAN_INLINE void store_shorts(std::int16_t* to, Ints values) {
#if XSIMD_WITH_AVX512F
  _mm256_storeu_si256(reinterpret_cast<__m256i*>(to), _mm512_cvtepi32_epi16(values));
#elif XSIMD_WITH_AVX2
  _mm_storeu_si128(reinterpret_cast<__m128i*>(to),
                   _mm_packs_epi32(_mm256_castsi256_si128(values), _mm256_extracti128_si256(values, 1)));
#elif XSIMD_WITH_SSE2
  _mm_storel_epi64(reinterpret_cast<__m128i*>(to), _mm_packs_epi32(values, values));
#else
  vst1_s16(to, vmovn_s32(values));
#endif
}

// Lane i is the sum of rows[i], for kSummedRows rows. On AVX-512, xsimd's haddp puts the sums out of order.
constexpr int kSummedRows = kFloats < 8 ? kFloats : 8;
LEVAN_INLINE Floats sum_rows(const Ints* rows) {
#if XSIMD_WITH_AVX512F
  __m512i pairs[4], quads[2];
  LEVAN_UNROLL
  for (int i = 0; i < 4; ++i) {
    const __m512i a = rows[2 * i], b = rows[2 * i + 1];
    pairs[i] = _mm512_add_epi32(_mm512_unpacklo_epi32(a, b), _mm512_unpackhi_epi32(a, b));
  }
  LEVAN_UNROLL
  for (int i = 0; i < 2; ++i) {
    const __m512i a = pairs[2 * i], b = pairs[2 * i + 1];
    quads[i] = _mm512_add_epi32(_mm512_unpacklo_epi64(a, b), _mm512_unpackhi_epi64(a, b));
  }
  const auto fold = [](__m512i a, __m512i b) {
    return _mm512_add_epi32(_mm512_shuffle_i32x4(a, b, 0x88), _mm512_shuffle_i32x4(a, b, 0xDD));
  };
  const __m512i halves = fold(quads[0], quads[1]);
  return _mm512_cvtepi32_ps(fold(halves, halves));
#else
  Floats values[kFloats];
  LEVAN_UNROLL
  for (int i = 0; i < kFloats; ++i) values[i] = xsimd::to_float(rows[i]);
  return xsimd::haddp(values);
#endif
}

template <class Byte>
LEVAN_INLINE Ints load_bytes(const Byte* from) {
  return xsimd::bitwise_cast<std::int32_t>(xsimd::batch<Byte>::load_unaligned(from));
}

// In one piece where the target can, so that a load that follows at once need not wait for two stores.
LEVAN_INLINE void copy_32_bytes(const std::uint8_t* from, std::uint8_t* to) {
#if XSIMD_WITH_AVX2
  _mm256_storeu_si256(reinterpret_cast<__m256i*>(to), _mm256_loadu_si256(reinterpret_cast<const __m256i*>(from)));
#else
  std::memcpy(to, from, 32);
#endif
}

// The same four bytes in every lane.
LEVAN_INLINE Ints four_bytes(const void* from) {
  std::int32_t value;
  std::memcpy(&value, from, sizeof value);
  return Ints(value);
}

// Bit i says whether lane i is true.
LEVAN_INLINE std::uint64_t lane_bits(Ints::batch_bool_type lanes) {
  return xsimd::batch_bool_cast<float>(lanes).mask();
}

// The place of the lowest bit that is set; one must be.
LEVAN_INLINE int lowest_bit(std::uint64_t bits) {
#if defined(__GNUC__)
  return __builtin_ctzll(bits);
#else
  unsigned long place;
  _BitScanForward64(&place, bits);
  return int(place);
#endif
}

// Two vectors of doubles as one of floats.
LEVAN_INLINE Floats narrow(Doubles low, Doubles high) {
#if XSIMD_WITH_AVX512F
  return _mm512_insertf32x8(_mm512_castps256_ps512(_mm512_cvtpd_ps(low)), _mm512_cvtpd_ps(high), 1);
#elif XSIMD_WITH_AVX2
  return _mm256_set_m128(_mm256_cvtpd_ps(high), _mm256_cvtpd_ps(low));
#elif XSIMD_WITH_SSE2
  return _mm_movelh_ps(_mm_cvtpd_ps(low), _mm_cvtpd_ps(high));
#else
  return vcvt_high_f32_f64(vcvt_f32_f64(low), high);
#endif
}

// The even-numbered and the odd-numbered elements of the sequence (low, high).
LEVAN_INLINE void unzip(Floats low, Floats high, Floats& even, Floats& odd) {
#if XSIMD_WITH_AVX512F
  const __m512i evens = _mm512_setr_epi32(0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30);
  even = _mm512_permutex2var_ps(low, evens, high);
  odd = _mm512_permutex2var_ps(low, _mm512_add_epi32(evens, _mm512_set1_epi32(1)), high);
#elif XSIMD_WITH_AVX2
  even = _mm256_castpd_ps(_mm256_permute4x64_pd(_mm256_castps_pd(_mm256_shuffle_ps(low, high, 0x88)), 0xD8));
  odd = _mm256_castpd_ps(_mm256_permute4x64_pd(_mm256_castps_pd(_mm256_shuffle_ps(low, high, 0xDD)), 0xD8));
#elif XSIMD_WITH_SSE2
  even = _mm_shuffle_ps(low, high, 0x88);
  odd = _mm_shuffle_ps(low, high, 0xDD);
#else
  even = vuzp1q_f32(low, high);
  odd = vuzp2q_f32(low, high);
#endif
}

#if XSIMD_WITH_AVX512F
LEVAN_INLINE void unzip(Doubles low, Doubles high, Doubles& even, Doubles& odd) {
  even = _mm512_permutex2var_pd(low, _mm512_setr_epi64(0, 2, 4, 6, 8, 10, 12, 14), high);
  odd = _mm512_permutex2var_pd(low, _mm512_setr_epi64(1, 3, 5, 7, 9, 11, 13, 15), high);
}
#elif !XSIMD_WITH_AVX2
LEVAN_INLINE void unzip(Doubles low, Doubles high, Doubles& even, Doubles& odd) {
  even = xsimd::zip_lo(low, high);
  odd = xsimd::zip_hi(low, high);
}
#endif

// Transposes a square matrix held as one vector a row.
#if XSIMD_WITH_AVX2 && !XSIMD_WITH_AVX512F
LEVAN_INLINE void transpose(Doubles* rows) {
  const __m256d pairs[4] = {_mm256_unpacklo_pd(rows[0], rows[1]), _mm256_unpackhi_pd(rows[0], rows[1]),
                            _mm256_unpacklo_pd(rows[2], rows[3]), _mm256_unpackhi_pd(rows[2], rows[3])};
  LEVAN_UNROLL
  for (int i = 0; i < 2; ++i) {
    rows[i] = _mm256_permute2f128_pd(pairs[i], pairs[i + 2], 0x20);
    rows[i + 2] = _mm256_permute2f128_pd(pairs[i], pairs[i + 2], 0x31);
  }
}

LEVAN_INLINE void transpose(Floats* rows) {
  __m256 pairs[8], quads[8];
  LEVAN_UNROLL
  for (int i = 0; i < 8; i += 2) {
    pairs[i] = _mm256_unpacklo_ps(rows[i], rows[i + 1]);
    pairs[i + 1] = _mm256_unpackhi_ps(rows[i], rows[i + 1]);
  }
  LEVAN_UNROLL
  for (int i = 0; i < 4; ++i) {
    const int first = i / 2 * 4 + i % 2;
    quads[2 * i] = _mm256_shuffle_ps(pairs[first], pairs[first + 2], 0x44);
    quads[2 * i + 1] = _mm256_shuffle_ps(pairs[first], pairs[first + 2], 0xEE);
  }
  LEVAN_UNROLL
  for (int i = 0; i < 4; ++i) {
    rows[i] = _mm256_permute2f128_ps(quads[i], quads[i + 4], 0x20);
    rows[i + 4] = _mm256_permute2f128_ps(quads[i], quads[i + 4], 0x31);
  }
}
#else
template <class Vector>
LEVAN_INLINE void transpose(Vector* rows) {
  // Unzipping the whole matrix rotates the bits of each element's index by one; log2(size) turns swap row and column.
  constexpr int size = int(Vector::size);
  LEVAN_UNROLL
  for (int turn = 0; turn < (size == 16 ? 4 : size == 8 ? 3 : size / 2); ++turn) {
    Vector next[size];
    LEVAN_UNROLL
    for (int i = 0; i < size / 2; ++i) unzip(rows[2 * i], rows[2 * i + 1], next[i], next[size / 2 + i]);
    LEVAN_UNROLL
    for (int i = 0; i < size; ++i) rows[i] = next[i];
  }
}
#endif

}  // namespace levan::LEVAN_TARGET
