#pragma once
#include "bindings/arrays.hpp"

namespace levan {

void bind_postprocess(py::module_& module);

}  // namespace levan
