#include "runtime/targets.hpp"

#include <cstdint>
#include <cstdlib>
#include <initializer_list>
#include <stdexcept>
#include <string>

#if LEVAN_X86 && defined(_MSC_VER)
#include <intrin.h>
#elif LEVAN_X86
#include <cpuid.h>
#endif

namespace levan {
namespace {

#if LEVAN_X86
struct Registers {
  std::uint32_t eax, ebx, ecx, edx;
};

Registers identify(int leaf) {
  int words[4];
#if defined(_MSC_VER)
  __cpuidex(words, leaf, 0);
#else
  __cpuid_count(leaf, 0, words[0], words[1], words[2], words[3]);
#endif
  return {std::uint32_t(words[0]), std::uint32_t(words[1]), std::uint32_t(words[2]), std::uint32_t(words[3])};
}

// XCR0: the register files that the operating system saves.
std::uint32_t saved_state() {
#if defined(_MSC_VER) && !defined(__clang__)
  return std::uint32_t(_xgetbv(0));
#else
  std::uint32_t low, high;
  __asm__ volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
  return low;
#endif
}

bool has(std::uint32_t word, std::initializer_list<int> bits) {
  for (const int bit : bits) {
    if (!(word >> bit & 1)) return false;
  }
  return true;
}

Target best_target() {
  // FMA, OSXSAVE and AVX. Without the second, reading XCR0 is illegal.
  if (identify(0).eax < 7 || !has(identify(1).ecx, {12, 27, 28})) return Target::baseline;
  const Registers features = identify(7);
  const std::uint32_t saved = saved_state();
  // AVX2; the XMM and YMM registers.
  if (!has(features.ebx, {5}) || !has(saved, {1, 2})) return Target::baseline;
  // AVX-512 F, DQ, CD, BW and VL; the mask and ZMM registers.
  if (!has(features.ebx, {16, 17, 28, 30, 31}) || !has(saved, {5, 6, 7})) return Target::avx2;
  return has(features.ecx, {11}) ? Target::vnni : Target::avx512;
}
#else
Target best_target() { return Target::baseline; }
#endif

Target choose_target() {
  const char* forced = std::getenv("LEVAN_SIMD");
  const std::string wanted = forced ? forced : "";
  std::string offered;
  for (const Target target : {Target::vnni, Target::avx512, Target::avx2, Target::baseline}) {
    if (!target_supported(target)) continue;
    if (wanted.empty() || wanted == target_name(target)) return target;
    offered += (offered.empty() ? "" : ", ") + std::string(target_name(target));
  }
  throw std::invalid_argument("LEVAN_SIMD is '" + wanted + "', but this processor runs only: " + offered);
}

}  // namespace

const char* target_name(Target target) {
  constexpr const char* names[] = {"baseline", "avx2", "avx512", "vnni"};
  return names[int(target)];
}

bool target_supported(Target target) {
  static const Target best = best_target();
  return target <= best;
}

Target active_target() {
  static const Target target = choose_target();
  return target;
}

}  // namespace levan
