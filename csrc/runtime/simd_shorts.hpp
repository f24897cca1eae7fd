// Vectors of 16-bit integers, and the operations on them that xsimd lacks. Every target gives the same numbers.
// Like simd.hpp, this is for *.simd.cpp files alone.
#pragma once
#include "runtime/simd.hpp"

namespace levan::LEVAN_TARGET {

using Shorts = xsimd::batch<std::int16_t>;
constexpr int kShorts = int(Shorts::size);
constexpr int kEights = kShorts / 8;  // most shuffles stay within each eight lanes

LEVAN_INLINE Shorts load(const std::int16_t* from) { return Shorts::load_unaligned(from); }
LEVAN_INLINE void store(std::int16_t* to, Shorts value) { value.store_unaligned(to); }

// kShorts bytes as shorts.
LEVAN_INLINE Shorts bytes_to_shorts(const std::uint8_t* from) {
#if XSIMD_WITH_AVX512F
  return _mm512_cvtepu8_epi16(_mm256_loadu_si256(reinterpret_cast<const __m256i*>(from)));
#elif XSIMD_WITH_AVX2
  return _mm256_cvtepu8_epi16(_mm_loadu_si128(reinterpret_cast<const __m128i*>(from)));
#elif XSIMD_WITH_SSE2
  return _mm_unpacklo_epi8(_mm_loadl_epi64(reinterpret_cast<const __m128i*>(from)), _mm_setzero_si128());
#else
  return vreinterpretq_s16_u16(vmovl_u8(vld1_u8(from)));
#endif
}

// values * fractions / 32768, rounded.
LEVAN_INLINE Shorts times_fraction(Shorts values, Shorts fractions) {
#if XSIMD_WITH_AVX512F
  return _mm512_mulhrs_epi16(values, fractions);
#elif XSIMD_WITH_AVX2
  return _mm256_mulhrs_epi16(values, fractions);
#elif XSIMD_WITH_SSE2
  const __m128i high = _mm_mulhi_epi16(values, fractions),
                top_of_low = _mm_srli_epi16(_mm_mullo_epi16(values, fractions), 14);
  return _mm_add_epi16(_mm_add_epi16(high, high), _mm_avg_epu16(top_of_low, _mm_setzero_si128()));
#else
  return vqrdmulhq_s16(values, fractions);
#endif
}

// The sum of the products of each two neighbouring lanes.
LEVAN_INLINE Ints multiply_pairs(Shorts a, Shorts b) {
#if XSIMD_WITH_AVX512F
  return _mm512_madd_epi16(a, b);
#elif XSIMD_WITH_AVX2
  return _mm256_madd_epi16(a, b);
#elif XSIMD_WITH_SSE2
  return _mm_madd_epi16(a, b);
#else
  return vpaddq_s32(vmull_s16(vget_low_s16(a), vget_low_s16(b)), vmull_high_s16(a, b));
#endif
}

LEVAN_INLINE Shorts add_where(Shorts::batch_bool_type lanes, Shorts sums, Shorts values) {
#if XSIMD_WITH_AVX512F
  return _mm512_mask_add_epi16(sums, lanes, sums, values);
#else
  return sums + (Shorts(xsimd::bitwise_cast(lanes)) & values);
#endif
}

// Within each eight lanes: a0 b0 a1 b1 a2 b2 a3 b3 as `low`, and the other four of each as `high`.
LEVAN_INLINE void interleave(Shorts a, Shorts b, Shorts& low, Shorts& high) {
#if XSIMD_WITH_AVX512F
  low = _mm512_unpacklo_epi16(a, b), high = _mm512_unpackhi_epi16(a, b);
#elif XSIMD_WITH_AVX2
  low = _mm256_unpacklo_epi16(a, b), high = _mm256_unpackhi_epi16(a, b);
#else
  low = xsimd::zip_lo(a, b), high = xsimd::zip_hi(a, b);
#endif
}

// One number for each pair that interleave made, back in the order of its inputs. It saturates.
LEVAN_INLINE Shorts pack_pairs(Ints low, Ints high) {
#if XSIMD_WITH_AVX512F
  return _mm512_packs_epi32(low, high);
#elif XSIMD_WITH_AVX2
  return _mm256_packs_epi32(low, high);
#elif XSIMD_WITH_SSE2
  return _mm_packs_epi32(low, high);
#else
  return vqmovn_high_s32(vqmovn_s32(low), high);
#endif
}

// Stores each eight lanes `stride` after those before.
LEVAN_INLINE void store_eights(std::int16_t* to, [[maybe_unused]] std::ptrdiff_t stride, Shorts values) {
#if XSIMD_WITH_AVX2
  const auto put = [&](int index, __m128i eight) {
    _mm_storeu_si128(reinterpret_cast<__m128i*>(to + index * stride), eight);
  };
#endif
#if XSIMD_WITH_AVX512F
  put(0, _mm512_castsi512_si128(values)), put(1, _mm512_extracti32x4_epi32(values, 1));
  put(2, _mm512_extracti32x4_epi32(values, 2)), put(3, _mm512_extracti32x4_epi32(values, 3));
#elif XSIMD_WITH_AVX2
  put(0, _mm256_castsi256_si128(values)), put(1, _mm256_extracti128_si256(values, 1));
#else
  store(to, values);
#endif
}

// Stores eight rows as kShorts columns of eight, `stride` apart. Three perfect shuffles transpose each 8x8 square.
LEVAN_INLINE void store_transposed(Shorts* rows, std::int16_t* to, std::ptrdiff_t stride) {
  LEVAN_UNROLL
  for (int turn = 0; turn < 3; ++turn) {
    Shorts next[8];
    LEVAN_UNROLL
    for (int i = 0; i < 4; ++i) interleave(rows[i], rows[i + 4], next[2 * i], next[2 * i + 1]);
    LEVAN_UNROLL
    for (int i = 0; i < 8; ++i) rows[i] = next[i];
  }
  LEVAN_UNROLL
  for (int i = 0; i < 8; ++i) store_eights(to + i * stride, 8 * stride, rows[i]);
}

}  // namespace levan::LEVAN_TARGET
