// Queries and their answers as Python sees them, for every kind of scanner.
#pragma once
#include "bindings/arrays.hpp"
#include "detect/query.hpp"

namespace levan {

std::vector<Box> as_boxes(const Array<double>& array);

// The fields of levan.dpm.detection.scanning.Placements by name, with room for the shifts of `parts` parts.
py::dict as_columns(const std::vector<Placement>& placements, int parts);

}  // namespace levan
