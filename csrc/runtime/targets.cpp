#include "runtime/targets.hpp"

#include <cstdlib>
#include <stdexcept>
#include <string>

namespace levan {
namespace {

Target choose_target() {
  const char* forced = std::getenv("LEVAN_SIMD");
  const std::string wanted = forced ? forced : "";
  std::string offered;
  for (const Target target : {Target::avx512, Target::avx2, Target::baseline}) {
    if (!target_supported(target)) continue;
    if (wanted.empty() || wanted == target_name(target)) return target;
    offered += (offered.empty() ? "" : ", ") + std::string(target_name(target));
  }
  throw std::invalid_argument("LEVAN_SIMD is '" + wanted + "', but this processor runs only: " + offered);
}

}  // namespace

const char* target_name(Target target) {
  return target == Target::avx512 ? "avx512" : target == Target::avx2 ? "avx2" : "baseline";
}

bool target_supported(Target target) {
#if defined(__x86_64__)
  // Unlike a bare CPUID, these builtins also check that the operating system saves the wide registers.
  if (target == Target::avx512) {
    return __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
           __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl") &&
           __builtin_cpu_supports("avx512cd");
  }
  if (target == Target::avx2) return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
#endif
  return target == Target::baseline;
}

Target active_target() {
  static const Target target = choose_target();
  return target;
}

}  // namespace levan
