#include "bindings/arrays.hpp"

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
  py::register_local_exception_translator([](std::exception_ptr error) {
    try {
      std::rethrow_exception(error);
    } catch (const std::bad_alloc&) {
      PyErr_SetString(PyExc_MemoryError, "there is not enough memory");
    }
  });
  bind_features(module);
  bind_placements(module);
  bind_detect(module);
  bind_windows(module);
  bind_codebook(module);
}
