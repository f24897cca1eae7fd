#include "bindings/arrays.hpp"
#include "bindings/patches.hpp"

PYBIND11_MODULE(_core, module) {
  using namespace levan;
  module.def("active_target", [] { return target_name(active_target()); });
  module.def("supported_targets", [] {
    std::vector<std::string> names;
    for (const Target target : {Target::baseline, Target::avx2, Target::avx512, Target::vnni}) {
      if (target_supported(target)) names.push_back(target_name(target));
    }
    return names;
  });
  bind_features(module);
  bind_detect(module);
  bind_patches(module);
}
