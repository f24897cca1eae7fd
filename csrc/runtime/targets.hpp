// The instruction sets that kernels are compiled for, and the choice among them at run time.
//
// Each *.simd.cpp file is compiled once per target, with LEVAN_TARGET naming its namespace. Such a file must not
// instantiate standard-library templates or shared inline functions: the linker may keep its copy for every target.
#pragma once

#if defined(__x86_64__) || defined(_M_X64)
#define LEVAN_X86 1
#else
#define LEVAN_X86 0
#endif

namespace levan {

// A processor that runs one of these runs all before it.
enum class Target { baseline, avx2, avx512, vnni };

// The best target that this processor runs, or the one that the LEVAN_SIMD environment variable names.
// Throws std::invalid_argument for a name that is unknown or that the processor does not run.
Target active_target();

const char* target_name(Target target);
bool target_supported(Target target);

}  // namespace levan

// Declares `Table name()`, which returns the active target's table of kernels.
// The kernel file defines `const Table name##_table` inside namespace levan::LEVAN_TARGET.
#define LEVAN_DECLARE_TABLE(space, Table, name) \
  namespace space {                             \
  extern const Table name##_table;              \
  }

#if defined(LEVAN_TARGET)
#define LEVAN_KERNELS(Table, name) LEVAN_DECLARE_TABLE(LEVAN_TARGET, Table, name)
#elif LEVAN_X86
#define LEVAN_KERNELS(Table, name)                              \
  LEVAN_DECLARE_TABLE(baseline, Table, name)                    \
  LEVAN_DECLARE_TABLE(avx2, Table, name)                        \
  LEVAN_DECLARE_TABLE(avx512, Table, name)                      \
  LEVAN_DECLARE_TABLE(vnni, Table, name)                        \
  inline const Table& name() {                                  \
    const Target target = active_target();                      \
    return target == Target::vnni     ? vnni::name##_table      \
           : target == Target::avx512 ? avx512::name##_table    \
           : target == Target::avx2   ? avx2::name##_table      \
                                      : baseline::name##_table; \
  }
#else
#define LEVAN_KERNELS(Table, name)           \
  LEVAN_DECLARE_TABLE(baseline, Table, name) \
  inline const Table& name() { return baseline::name##_table; }
#endif
