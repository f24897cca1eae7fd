#include "bindings/postprocess.hpp"

#include <cmath>
#include <cstring>

#include "detect/postprocess.hpp"

namespace levan {
namespace {

void copy_box(const Box& box, double* row) { std::memcpy(row, &box, sizeof box); }

ComponentLayout as_layout(py::handle component, int model, bool votes, bool nests) {
  const auto anchors = component.attr("anchors").cast<Array<double>>();
  const auto filters = component.attr("parts").cast<py::array>();
  require_shape(anchors, "anchors", {-1, 2});
  require_shape(filters, "parts", {anchors.shape(0), -1, -1, -1});
  ComponentLayout layout{{}, {}, model, votes, nests};
  for (py::ssize_t i = 0; i < anchors.shape(0); ++i) {
    const double x = anchors.at(i, 0), y = anchors.at(i, 1);
    layout.parts.push_back({x / 2, y / 2, (x + filters.shape(2)) / 2, (y + filters.shape(1)) / 2});
  }
  if (const py::object given = component.attr("box_regression"); !given.is_none()) {
    const auto weights = given.cast<Array<double>>();
    require_shape(weights, "box_regression", {4, 2 * anchors.shape(0) + 3});
    layout.regression.assign(weights.data(), weights.data() + weights.size());
  }
  return layout;
}

// The rows of a Placements, and the array that they point into.
struct Rows {
  Array<std::int8_t> shifts;
  std::vector<Window> windows;
};

class Layouts {
 public:
  explicit Layouts(const py::sequence& models) {
    for (const py::handle model : models) {
      const int index = int(models_.size());
      const bool votes = model.attr("voting").cast<bool>(), nests = model.attr("nesting").cast<bool>();
      models_.emplace_back();
      for (const py::handle each : model.attr("components"))
        models_.back().push_back(as_layout(each, index, votes, nests));
    }
  }

  py::tuple finish(py::handle placements, std::array<double, 2> size, std::optional<double> overlap, bool predict_boxes,
                   int interval) const {
    const Rows rows = as_rows(placements);
    std::vector<Detection> found;
    {
      py::gil_scoped_release unlocked;
      found = postprocess(rows.windows, {{0, 0, size[0], size[1]}, overlap, predict_boxes, interval});
    }
    const py::ssize_t count = found.size();
    Array<int> indices(count);
    Array<float> scores(count);
    Array<double> boxes({count, py::ssize_t(4)});
    for (py::ssize_t i = 0; i < count; ++i) {
      indices.mutable_data()[i] = found[i].row, scores.mutable_data()[i] = found[i].score;
      copy_box(found[i].box, boxes.mutable_data() + 4 * i);
    }
    return py::make_tuple(indices, scores, boxes);
  }

  Array<double> part_boxes(py::handle placements, std::size_t most) const {
    const Rows rows = as_rows(placements);
    require(most <= 1 << 16, "there cannot be so many parts");
    Array<double> boxes({rows.windows.size(), most, std::size_t(4)});
    std::fill_n(boxes.mutable_data(), boxes.size(), NAN);
    for (std::size_t i = 0; i < rows.windows.size(); ++i) {
      const Window& window = rows.windows[i];
      for (std::size_t part = 0; part < std::min(most, window.layout->parts.size()); ++part) {
        copy_box(window.part(int(part)), boxes.mutable_data() + 4 * (i * most + part));
      }
    }
    return boxes;
  }

  py::tuple inputs(py::handle placements, std::array<double, 4> clipped) const {
    const Rows rows = as_rows(placements);
    require(rows.windows.size() == 1, "box prediction's inputs are those of one placement");
    RegressionInputs read;
    regression_inputs(rows.windows[0], {clipped[0], clipped[1], clipped[2], clipped[3]}, read);
    return py::make_tuple(Array<double>(read.values.size(), read.values.data()), read.width, read.height);
  }

 private:
  Rows as_rows(py::handle placements) const {
    const auto scores = placements.attr("scores").cast<Array<float>>();
    const auto models = placements.attr("models").cast<Array<int>>();
    const auto components = placements.attr("components").cast<Array<int>>();
    const auto cells = placements.attr("cells").cast<Array<double>>();
    const auto roots = placements.attr("windows").cast<Array<double>>();
    const auto offsets = placements.attr("offsets").cast<Array<float>>();
    Rows rows{placements.attr("shifts").cast<Array<std::int8_t>>(), {}};
    require_shape(scores, "scores", {-1});
    const py::ssize_t count = scores.shape(0);
    require_shape(models, "models", {count});
    require_shape(components, "components", {count});
    require_shape(cells, "cells", {count});
    require_shape(roots, "windows", {count, 4});
    require_shape(offsets, "offsets", {count, 4});
    require_shape(rows.shifts, "shifts", {count, -1, 2});
    const std::size_t most_parts = rows.shifts.shape(1);
    for (py::ssize_t i = 0; i < count; ++i) {
      const std::size_t model = models.data()[i], component = components.data()[i];
      const bool is_known = model < models_.size() && component < models_[model].size();
      if (!is_known || models_[model][component].parts.size() > most_parts || std::isnan(scores.data()[i])) {
        throw py::value_error("a placement is not one of these models'");
      }
      const double* root = roots.data() + 4 * i;
      const float* offset = offsets.data() + 4 * i;
      rows.windows.push_back({&models_[model][component], scores.data()[i], cells.data()[i],
                              Box{root[0], root[1], root[2], root[3]}, Box{offset[0], offset[1], offset[2], offset[3]},
                              rows.shifts.data() + 2 * most_parts * i});
    }
    return rows;
  }

  std::vector<std::vector<ComponentLayout>> models_;
};

}  // namespace

void bind_postprocess(py::module_& module) {
  module.attr("VOTER_SCORE") = kVoterScore;
  py::class_<Layouts>(module, "Layouts")
      .def(py::init<const py::sequence&>())
      .def("finish", &Layouts::finish)
      .def("part_boxes", &Layouts::part_boxes)
      .def("regression_inputs", &Layouts::inputs);
}

}  // namespace levan
