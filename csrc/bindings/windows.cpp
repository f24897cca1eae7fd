#include <limits>

#include "bindings/placements.hpp"
#include "detect/windows/window_scanner.hpp"

namespace levan {
namespace {

constexpr int kMostCells = 1 << 14;  // along one side of a map
constexpr float kLowest = -std::numeric_limits<float>::infinity();

ChannelMap as_channel_map(const Array<float>& array) {
  require_shape(array, "map", {-1, -1, -1});
  require(array.size() && array.size() < 1 << 30, "a map must have 1 to 2^30 values");
  return {array.data(), int(array.shape(0)), int(array.shape(1)), int(array.shape(2))};
}

Array<float> multiply(const Array<float>& left, const Array<float>& right) {
  require_shape(left, "left", {-1, -1});
  require_shape(right, "right", {left.shape(1), -1});
  const int rows = int(left.shape(0)), depth = int(left.shape(1)), cols = int(right.shape(1));
  Array<float> product({rows, cols});
  float* output = product.mutable_data();
  {
    py::gil_scoped_release unlocked;
    product_kernels().multiply(left.data(), right.data(), nullptr, kLowest, rows, depth, cols, output);
  }
  return product;
}

// softmax(relu(inputs x hidden) x output). The last row of each layer is its bias.
Array<float> perceptron(const Array<float>& inputs, const Array<float>& hidden, const Array<float>& output) {
  require_shape(inputs, "inputs", {-1, -1});
  require_shape(hidden, "hidden", {inputs.shape(1) + 1, -1});
  require_shape(output, "output", {hidden.shape(1) + 1, -1});
  require(hidden.size() && output.size(), "each layer must have a unit");
  const int rows = int(inputs.shape(0)), depth = int(inputs.shape(1));
  const int units = int(hidden.shape(1)), classes = int(output.shape(1));
  Array<float> probabilities({rows, classes});
  float* result = probabilities.mutable_data();
  const float *hidden_bias = hidden.data(depth), *output_bias = output.data(units);
  {
    py::gil_scoped_release unlocked;
    Scratch arena;
    float* activations = arena.take<float>(std::size_t(rows) * units);
    const ProductKernels& kernels = product_kernels();
    kernels.multiply(inputs.data(), hidden.data(), hidden_bias, 0, rows, depth, units, activations);
    kernels.multiply(activations, output.data(), output_bias, kLowest, rows, units, classes, result);
    kernels.softmax(result, rows, classes);
  }
  return probabilities;
}

Array<float> pool(const Array<float>& array, const Array<double>& boxes) {
  const ChannelMap map = as_channel_map(array);
  const std::vector<Box> windows = as_boxes(boxes);
  Array<float> features({int(windows.size()), kSideBins, kSideBins, map.channels});
  float* output = features.mutable_data();
  {
    py::gil_scoped_release unlocked;
    pool_windows(map, windows, output);
  }
  return features;
}

Spans as_spans(int cells, const std::vector<double>& lengths) {
  require(cells >= 1 && cells <= kMostCells, "a map must have 1 to 16384 cells a side");
  const auto fits = [&](double length) { return length > 0 && length <= cells; };
  require(!lengths.empty() && std::all_of(lengths.begin(), lengths.end(), fits), "windows must fit the map");
  return {cells, lengths};
}

py::dict scan(const WindowScanner& scanner, const Array<float>& array, const Array<float>& weights,
              const Array<float>& biases, std::array<double, 2> cell, const Query& query, int model) {
  require_shape(array, "map", {scanner.down.cells, scanner.across.cells, -1});
  const ChannelMap map = as_channel_map(array);
  require_shape(weights, "weights", {kSideBins, kSideBins, map.channels});
  require_shape(biases, "biases",
                {py::ssize_t(scanner.down.lengths.size()), py::ssize_t(scanner.across.lengths.size())});
  require(model >= 0 && model < int(query.bounds.size()), "the query has no such model");
  require(cell[0] > 0 && cell[1] > 0 && cell[0] + cell[1] < 1e12, "a cell must have a positive, finite size");
  std::vector<Placement> found;
  {
    py::gil_scoped_release unlocked;
    found = scanner.scan(map, {weights.data(), biases.data()}, cell[0], cell[1], query, model);
  }
  return as_columns(found, 0);
}

}  // namespace

void bind_windows(py::module_& module) {
  module.attr("WINDOW_BINS") = kSideBins;
  module.def("multiply", multiply);
  module.def("perceptron", perceptron);
  module.def("pool_windows", pool);
  py::class_<WindowScanner>(module, "WindowScanner")
      .def(py::init([](int rows, int cols, const std::vector<double>& heights, const std::vector<double>& widths) {
        return WindowScanner(as_spans(rows, heights), as_spans(cols, widths));
      }))
      .def("scan", scan);
}

}  // namespace levan
