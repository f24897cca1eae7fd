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
#if defined(__x86_64__)
  // Unlike a bare CPUID, these builtins also check that the operating system saves the wide registers.
  if (target == Target::vnni) return target_supported(Target::avx512) && __builtin_cpu_supports("avx512vnni");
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
