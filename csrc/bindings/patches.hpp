#pragma once
#include "bindings/arrays.hpp"

namespace levan {

void bind_patches(py::module_& module);

}  // namespace levan
