#include "bindings/arrays.hpp"
#include "features/pyramid.hpp"

namespace levan {
namespace {

Array<float> allocate(FeatureMap& map) {
  Array<float> array({map.rows, map.cols, kChannels});
  map.data = array.mutable_data();
  return array;
}

Array<float> hog(const py::array& image, int cell_size) {
  const Pixels pixels(image);
  require(cell_size >= 1 && cell_size <= 4096, "cell_size must be 1 to 4096");
  FeatureMap map{nullptr, feature_length(pixels.rows, cell_size), feature_length(pixels.cols, cell_size)};
  const Array<float> features = allocate(map);
  {
    py::gil_scoped_release unlocked;
    Scratch arena;
    compute_hog(pixels.planes(arena), cell_size, map, arena);
  }
  return features;
}

// (scale, features) of each level, in no particular order. The levels are views of one array.
std::vector<std::pair<double, py::object>> hog_pyramid(const py::array& image, int cell_size, int interval,
                                                       bool extra_octave, int threads) {
  const Pixels pixels(image);
  require(cell_size >= 4 && cell_size <= 4096 && interval >= 1, "cell_size must be 4 to 4096, and interval positive");
  const PyramidShape shape{cell_size, interval, extra_octave};
  std::vector<std::vector<Level>> chains;
  py::ssize_t size = 0;
  for (int chain = 0; chain < interval; ++chain) {
    chains.push_back(plan_chain(pixels.rows, pixels.cols, shape, chain));
    for (const Level& level : chains.back()) size += level.features.size();
  }
  Array<float> storage(size);
  float* next = storage.mutable_data();
  std::vector<std::pair<double, py::object>> levels;
  for (auto& chain : chains) {
    for (auto& [octave, scale, map] : chain) {
      map.data = std::exchange(next, next + map.size());
      levels.emplace_back(scale, Array<float>({map.rows, map.cols, kChannels}, map.data, storage));
    }
  }
  {
    py::gil_scoped_release unlocked;
    Scratch arena;
    const Image planes = pixels.planes(arena);
    parallel_for(interval, threads, python_signals(), [&](int chain, const Checkpoint&, Arena& scratch) {
      compute_chain(planes, shape, chain, chains[chain], scratch);
    });
  }
  return levels;
}

}  // namespace

void bind_features(py::module_& module) {
  module.attr("CHANNELS") = kChannels;
  module.attr("MIRRORED_CHANNELS") = std::vector<int>(kMirroredChannels, kMirroredChannels + kChannels);
  module.def("hog", hog);
  module.def("hog_pyramid", hog_pyramid);
}

}  // namespace levan
