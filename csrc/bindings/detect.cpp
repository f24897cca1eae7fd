// The scanners of HOG models. They read the fields of the Python objects that have the same names as their structs.
#include "bindings/placements.hpp"
#include "detect/cascade/cascade.hpp"
#include "detect/fft/scanner.hpp"
#include "detect/fft/standalone.hpp"

namespace levan {
namespace {

// Reads arrays from objects' attributes, and keeps any converted copies alive.
class Reader {
 public:
  template <class T = float>
  Array<T> array(py::handle object, const char* name) {
    const auto value = object.attr(name).cast<Array<T>>();
    kept_.push_back(value);
    return value;
  }

 private:
  std::vector<py::object> kept_;
};

Component as_component(py::handle object, Reader& reader) {
  const Array<float> filters = reader.array(object, "parts"), costs = reader.array(object, "deformations");
  const Array<float> bias = reader.array(object, "bias");
  const Array<int> anchors = reader.array<int>(object, "anchors");
  const FeatureMap root = as_map(reader.array(object, "root"), "root");
  const std::vector<FeatureMap> parts = as_maps(filters, "parts");
  require_shape(anchors, "anchors", {filters.shape(0), 2});
  require_shape(costs, "deformations", {filters.shape(0), 4});
  require(root.size() && bias.size(), "a root or a bias is empty");
  require(parts.size() <= kMaxParts && std::max(filters.shape(1), filters.shape(2)) <= kPartSide,
          "parts are too many or too large");
  Component component{root, {}, {bias.data(), bias.data() + bias.size()}, object.attr("is_mirror").cast<bool>()};
  for (int i = 0; i < int(parts.size()); ++i) {
    const Deformation cost{costs.at(i, 0), costs.at(i, 1), costs.at(i, 2), costs.at(i, 3)};
    component.parts.push_back({parts[i], anchors.at(i, 0), anchors.at(i, 1), cost});
  }
  return component;
}

std::vector<Model> as_models(const py::sequence& objects, Reader& reader) {
  std::vector<Model> models;
  for (const py::object object : objects) {
    std::vector<Component> components;
    for (const py::handle component : object.attr("components")) components.push_back(as_component(component, reader));
    require(!components.empty(), "a model has no components");
    const auto [pad_y, pad_x] = object.attr("overhang").cast<std::array<int, 2>>();
    models.emplace_back(std::move(components), pad_y, pad_x, object.attr("extra_octave").cast<bool>());
  }
  return models;
}

std::unique_ptr<Scanner> fft_scanner(const py::sequence& objects, int cell_size) {
  require(cell_size >= 4, "cell_size must be at least 4");
  Reader reader;
  std::vector<Model> models = as_models(objects, reader);
  py::gil_scoped_release unlocked;
  return std::make_unique<FftScanner>(std::move(models), cell_size);
}

Cascade as_cascade(py::handle object, FeatureMap root, Reader& reader) {
  const Array<float> fine = reader.array(object, "fine"), coarse = reader.array(object, "coarse");
  const int rows = root.rows + 2, cols = root.cols + 2;
  require_shape(fine, "fine filter", {rows, cols, kChannels});
  require_shape(coarse, "coarse filter", {rows / kPatchSide, cols / kPatchSide, kChannels});
  const auto number = [&](const char* name) { return object.attr(name).cast<float>(); };
  const auto bar = [&](const char* name) {
    const auto [least, share, slack] = object.attr(name).cast<std::array<float, 3>>();
    return Bar{least, share, slack};
  };
  return {as_map(fine, "fine filter"),
          as_map(coarse, "coarse filter"),
          number("mean_score"),
          number("vote_gain"),
          number("least_goal"),
          number("most_goal"),
          number("leeway"),
          bar("fine_bar"),
          number("coarse_share"),
          number("coarse_slack"),
          number("coarse_tolerance"),
          number("peak_slack"),
          bar("seed_bar"),
          bar("climbing_bar"),
          number("climbing_depth"),
          number("voting_depth")};
}

std::unique_ptr<Scanner> cascade_scanner(const py::sequence& objects, int cell_size,
                                         const py::sequence& cascade_objects, const Array<float>& mean,
                                         const Array<float>& cell_encoder, const Array<float>& patch_encoder) {
  require(cell_size >= 4, "cell_size must be at least 4");
  require_shape(mean, "mean", {kProjectionInputs});
  require_shape(cell_encoder, "cell encoder", {kProjectionInputs, kChannels});
  require_shape(patch_encoder, "patch encoder", {kChannels, kPatchSide, kPatchSide, kChannels});
  const Encoders encoders{mean.data(), cell_encoder.data(), as_maps(patch_encoder, "patch encoder")};
  Reader reader;
  std::vector<Model> models = as_models(objects, reader);
  std::vector<Cascade> cascades;
  for (const Model& model : models) {
    for (const Component& component : model.components()) {
      cascades.push_back(as_cascade(py::object(cascade_objects[cascades.size()]), component.root, reader));
    }
  }
  py::gil_scoped_release unlocked;
  return make_cascade_scanner(std::move(models), cell_size, cascades, encoders);
}

py::dict scan(const Scanner& scanner, const py::array& image, int interval, const Query& query, int threads) {
  const Pixels pixels(image);
  require(interval >= 1, "interval must be positive");
  require(query.bounds.size() == scanner.model_count(), "the query must have bounds for each model");
  std::vector<Placement> found;
  {
    py::gil_scoped_release unlocked;
    Scratch arena;
    found = scanner.scan(pixels.planes(arena), interval, query, threads, python_signals());
  }
  return as_columns(found, scanner.most_parts());
}

Array<float> correlate_arrays(const Array<float>& features, const Array<float>& filters) {
  const FeatureMap map = as_map(features, "features");
  const std::vector<FeatureMap> bank = as_maps(filters, "filters");
  const auto valid = [&](int axis) {
    return std::max<py::ssize_t>(features.shape(axis) - filters.shape(axis + 1) + 1, 0);
  };
  Array<float> responses({filters.shape(0), valid(0), valid(1)});
  float* output = responses.mutable_data();
  if (responses.size()) {
    py::gil_scoped_release unlocked;
    correlate(map, bank, output);
  }
  return responses;
}

py::tuple transform_array(const Array<float>& scores, std::array<float, 4> cost) {
  require_shape(scores, "scores", {-1, -1});
  const int rows = int(scores.shape(0)), cols = int(scores.shape(1));
  Array<float> best({rows, cols});
  Array<int> best_rows({rows, cols}), best_cols({rows, cols});
  const auto outputs = std::tuple(best.mutable_data(), best_rows.mutable_data(), best_cols.mutable_data());
  if (scores.size()) {
    py::gil_scoped_release unlocked;
    distance_transform(scores.data(), rows, cols, {cost[0], cost[1], cost[2], cost[3]}, std::get<0>(outputs),
                       std::get<1>(outputs), std::get<2>(outputs));
  }
  return py::make_tuple(best, best_rows, best_cols);
}

}  // namespace

void bind_detect(py::module_& module) {
  module.attr("PART_SIZE") = kPartSide;
  module.attr("MAX_PARTS") = kMaxParts;
  module.attr("MAX_SHIFT") = kMaxShift;
  module.attr("FEATURE_SCALE") = kFeatureScale;
  module.attr("PATCH_SIDE") = kPatchSide;
  py::class_<Scanner>(module, "Scanner").def("scan", scan);
  module.def("fft_scanner", fft_scanner);
  module.def("cascade_scanner", cascade_scanner);
  module.def("correlate", correlate_arrays);
  module.def("distance_transform", transform_array);
}

}  // namespace levan
