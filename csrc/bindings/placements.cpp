#include "bindings/placements.hpp"

#include <cstring>

#include "bindings/postprocess.hpp"
#include "detect/nms.hpp"

namespace levan {
namespace {

static_assert(sizeof(Box) == 4 * sizeof(double), "boxes are copied as rows");

// `bounds` has a row of threshold, target, least size and greatest size for each model.
Query make_query(const Array<double>& bounds, std::size_t limit, bool latent, const Array<double>& boxes,
                 double overlap, std::array<double, 4> frame, bool with_features) {
  require_shape(bounds, "bounds", {-1, 4});
  Query query{{}, limit, latent, as_boxes(boxes), overlap, {frame[0], frame[1], frame[2], frame[3]}, with_features};
  require(!latent || query.boxes.size() == 1, "a latent query takes one box");
  for (const double* row = bounds.data(); row != bounds.data() + bounds.size(); row += 4) {
    query.bounds.push_back({float(row[0]), float(row[1]), row[2], row[3]});
  }
  return query;
}

// An array of the given trailing shape per placement; fill(placement, row) writes each.
template <class T, class Fill>
Array<T> tabulate(const std::vector<Placement>& placements, std::vector<py::ssize_t> shape, Fill fill) {
  shape.insert(shape.begin(), py::ssize_t(placements.size()));
  Array<T> array(shape);
  T* row = array.mutable_data();
  const py::ssize_t step = array.strides(0) / py::ssize_t(sizeof(T));
  for (const Placement& placement : placements) fill(placement, std::exchange(row, row + step));
  return array;
}

// With no array, all boxes are of one group.
std::vector<int> as_groups(const std::optional<Array<int>>& array, std::size_t count) {
  if (!array) return std::vector<int>(count);
  require_shape(*array, "groups", {py::ssize_t(count)});
  const std::vector<int> groups(array->data(), array->data() + count);
  require(std::all_of(groups.begin(), groups.end(), [](int group) { return group >= 0 && group < 1 << 16; }),
          "groups must be numbered from 0 to 65535");
  return groups;
}

Array<int> nms_arrays(const Array<double>& array, double max_covered, double max_iou,
                      const std::optional<Array<int>>& group_array) {
  const std::vector<Box> boxes = as_boxes(array);
  const std::vector<int> groups = as_groups(group_array, boxes.size());
  std::vector<int> kept;
  {
    py::gil_scoped_release unlocked;
    kept = nms(boxes, groups, max_covered, max_iou);
  }
  return Array<int>(kept.size(), kept.data());
}

}  // namespace

std::vector<Box> as_boxes(const Array<double>& array) {
  require_shape(array, "boxes", {-1, 4});
  const double* at = array.data();
  require(std::all_of(at, at + array.size(), [](double value) { return std::isfinite(value); }),
          "boxes must be finite");
  std::vector<Box> boxes(array.shape(0));
  for (Box& box : boxes) box = {at[0], at[1], at[2], at[3]}, at += 4;
  return boxes;
}

py::dict as_columns(const std::vector<Placement>& found, int parts) {
  using P = const Placement&;
  py::ssize_t length = 0;
  for (P p : found) length = std::max(length, py::ssize_t(p.features.size()));
  py::dict columns;
  columns["scores"] = tabulate<float>(found, {}, [](P p, float* row) { *row = p.score; });
  columns["models"] = tabulate<int>(found, {}, [](P p, int* row) { *row = p.model; });
  columns["components"] = tabulate<int>(found, {}, [](P p, int* row) { *row = p.component; });
  columns["places"] =
      tabulate<int>(found, {4}, [](P p, int* row) { row[0] = p.octave, row[1] = p.step, row[2] = p.y, row[3] = p.x; });
  columns["cells"] = tabulate<double>(found, {}, [](P p, double* row) { *row = p.cell; });
  columns["windows"] = tabulate<double>(found, {4}, [](P p, double* row) { std::memcpy(row, &p.window, sizeof(Box)); });
  columns["shifts"] = tabulate<std::int8_t>(
      found, {parts, 2}, [&](P p, std::int8_t* row) { std::memcpy(row, p.shifts.data(), parts * sizeof(Shift)); });
  columns["features"] = tabulate<std::uint8_t>(found, {length}, [&](P p, std::uint8_t* row) {
    std::fill(std::copy(p.features.begin(), p.features.end(), row), row + length, 0);
  });
  return columns;
}

void bind_placements(py::module_& module) {
  py::class_<Query>(module, "Query")
      .def(py::init(&make_query), py::kw_only(), py::arg("bounds"), py::arg("limit"), py::arg("latent"),
           py::arg("boxes"), py::arg("overlap"), py::arg("frame"), py::arg("features"));
  module.def("nms", nms_arrays, py::arg("boxes"), py::arg("max_covered"), py::arg("max_iou"),
             py::arg("groups") = py::none());
  bind_postprocess(module);
}

}  // namespace levan
