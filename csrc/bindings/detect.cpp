#include "bindings/arrays.hpp"
#include "detect/blocks.hpp"
#include "detect/exact.hpp"
#include "detect/fast.hpp"
#include "detect/suppression.hpp"

namespace levan {
namespace {

using StarArrays = std::tuple<Array<float>, std::array<float, 2>, Array<float>, Array<int>, Array<float>, bool>;
using MixtureArrays = std::tuple<std::vector<StarArrays>, int, int, bool, float>;
using EstimatorArrays = std::tuple<Array<float>, Array<float>, std::array<float, 4>, std::array<float, 4>>;

Star as_star(const StarArrays& arrays) {
  const auto& [root, bias, filters, anchors, costs, is_mirror] = arrays;
  Star star{as_map(root, "root"), {}, bias, is_mirror};
  const std::vector<FeatureMap> parts = as_maps(filters, "parts");
  require_shape(anchors, "anchors", {filters.shape(0), 2});
  require_shape(costs, "deformations", {filters.shape(0), 4});
  require(root.size() && parts.size() <= kMaxParts && std::max(filters.shape(1), filters.shape(2)) <= kBlock,
          "a root is empty, or parts are too many or too large");
  for (int i = 0; i < int(parts.size()); ++i) {
    const Deformation cost{costs.at(i, 0), costs.at(i, 1), costs.at(i, 2), costs.at(i, 3)};
    star.parts.push_back({parts[i], anchors.at(i, 0), anchors.at(i, 1), cost});
  }
  return star;
}

std::vector<Mixture> as_mixtures(const std::vector<MixtureArrays>& arrays, int cell_size) {
  require(cell_size >= 4, "cell_size must be at least 4");
  std::vector<Mixture> mixtures;
  for (const auto& [star_arrays, pad_y, pad_x, extra_octave, small_penalty] : arrays) {
    std::vector<Star> stars;
    for (const StarArrays& star : star_arrays) stars.push_back(as_star(star));
    require(!stars.empty(), "a mixture has no stars");
    mixtures.emplace_back(std::move(stars), pad_y, pad_x, extra_octave, small_penalty);
  }
  return mixtures;
}

std::unique_ptr<Scanner> exact_scanner(const std::vector<MixtureArrays>& arrays, int cell_size) {
  std::vector<Mixture> mixtures = as_mixtures(arrays, cell_size);
  py::gil_scoped_release unlocked;
  return std::make_unique<ExactScanner>(std::move(mixtures), cell_size);
}

std::unique_ptr<Scanner> fast_scanner(const std::vector<MixtureArrays>& arrays, int cell_size,
                                      const std::vector<EstimatorArrays>& estimator_arrays,
                                      const Array<float>& cell_encoder, const Array<float>& patch_encoder) {
  std::vector<Mixture> mixtures = as_mixtures(arrays, cell_size);
  require_shape(cell_encoder, "cell encoder", {kSketchInputs + 1, kChannels});
  require_shape(patch_encoder, "patch encoder", {kChannels, kPatchSide, kPatchSide, kChannels});
  const std::vector<FeatureMap> patch_filters = as_maps(patch_encoder, "patch encoder");
  std::vector<Estimator> estimators;
  std::vector<Spreading> rules;
  for (const Mixture& mixture : mixtures) {
    for (const Star& star : mixture.stars()) {
      const auto& [close, rough, bars, spreading] = estimator_arrays.at(estimators.size());
      const int rows = star.root.rows + 2, cols = star.root.cols + 2;
      require_shape(close, "close estimator", {rows, cols, kChannels});
      require_shape(rough, "rough estimator", {rows / kPatchSide, cols / kPatchSide, kChannels});
      estimators.push_back(
          {as_map(close, "estimator"), as_map(rough, "estimator"), bars[0], bars[1], bars[2], bars[3]});
      rules.push_back({spreading[0], spreading[1], spreading[2], spreading[3]});
    }
  }
  py::gil_scoped_release unlocked;
  return std::make_unique<FastScanner>(std::move(mixtures), cell_size, estimators, rules, cell_encoder.data(),
                                       patch_filters);
}

std::vector<Box> as_boxes(const Array<double>& array) {
  require_shape(array, "boxes", {-1, 4});
  const double* at = array.data();
  require(std::all_of(at, at + array.size(), [](double value) { return std::isfinite(value); }),
          "boxes must be finite");
  std::vector<Box> boxes(array.shape(0));
  for (Box& box : boxes) box = {at[0], at[1], at[2], at[3]}, at += 4;
  return boxes;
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

py::tuple scan(const Scanner& scanner, const py::array& image, int interval, float threshold, double min_size,
               double max_size, std::size_t limit, bool latent, const Array<double>& boxes, double overlap,
               std::array<double, 4> frame, bool with_features, int threads) {
  const Pixels pixels(image);
  require(interval >= 1, "interval must be positive");
  const Box cut{frame[0], frame[1], frame[2], frame[3]};
  const Query query{threshold, min_size, max_size, limit, latent, as_boxes(boxes), overlap, cut, with_features};
  std::vector<Placement> found;
  {
    py::gil_scoped_release unlocked;
    Scratch arena;
    found = scanner.scan(pixels.planes(arena), interval, query, threads, python_signals());
  }
  const int parts = scanner.most_parts();
  py::ssize_t length = 0;
  for (const Placement& p : found) length = std::max(length, py::ssize_t(p.features.size()));
  using P = const Placement&;
  return py::make_tuple(
      tabulate<float>(found, {}, [](P p, float* row) { *row = p.score; }),
      tabulate<int>(found, {}, [](P p, int* row) { *row = p.mixture; }),
      tabulate<int>(found, {}, [](P p, int* row) { *row = p.star; }),
      tabulate<int>(found, {}, [](P p, int* row) { *row = p.box; }),
      tabulate<int>(found, {4}, [](P p, int* row) { row[0] = p.octave, row[1] = p.chain, row[2] = p.y, row[3] = p.x; }),
      tabulate<double>(found, {}, [](P p, double* row) { *row = p.cell; }),
      tabulate<double>(found, {4}, [](P p, double* row) { std::memcpy(row, &p.window, sizeof(Box)); }),
      tabulate<std::int8_t>(found, {parts, 2},
                            [&](P p, std::int8_t* row) { std::memcpy(row, p.shifts.data(), 2 * parts); }),
      tabulate<std::uint8_t>(found, {length}, [&](P p, std::uint8_t* row) {
        std::fill(std::copy(p.features.begin(), p.features.end(), row), row + length, 0);
      }));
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

Array<int> suppress_boxes(const Array<double>& array, double overlap, double mutual,
                          const std::optional<Array<int>>& group_array) {
  const std::vector<Box> boxes = as_boxes(array);
  const std::vector<int> groups = as_groups(group_array, boxes.size());
  std::vector<int> kept;
  {
    py::gil_scoped_release unlocked;
    kept = suppress(boxes, groups, overlap, mutual);
  }
  return Array<int>(kept.size(), kept.data());
}

// Rows of the total weight, then the weighted sum of the boxes.
Array<double> tally_arrays(const Array<double>& array, const Array<float>& scores, const std::vector<int>& kept,
                           double overlap, double temperature, const std::optional<Array<int>>& group_array) {
  const std::vector<Box> boxes = as_boxes(array);
  const std::vector<int> groups = as_groups(group_array, boxes.size());
  require_shape(scores, "scores", {array.shape(0)});
  std::vector<Tally> tallies;
  {
    py::gil_scoped_release unlocked;
    tallies = tally_votes(boxes, groups, scores.data(), kept, overlap, temperature);
  }
  return Array<double>({py::ssize_t(tallies.size()), py::ssize_t(5)}, reinterpret_cast<const double*>(tallies.data()));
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
  py::class_<Scanner>(module, "Scanner").def("scan", scan);
  module.def("exact_scanner", exact_scanner);
  module.def("fast_scanner", fast_scanner);
  module.def("suppress", suppress_boxes, py::arg(), py::arg(), py::arg(), py::arg() = py::none());
  module.def("tally_votes", tally_arrays, py::arg(), py::arg(), py::arg(), py::arg(), py::arg(),
             py::arg() = py::none());
  module.def("correlate", correlate_arrays);
  module.def("distance_transform", transform_array);
}

}  // namespace levan
