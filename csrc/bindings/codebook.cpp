#include "bindings/arrays.hpp"
#include "codebook/descriptor.hpp"
#include "codebook/matching.hpp"
#include "codebook/saliency.hpp"

namespace levan {
namespace {

int patch_cells(int length, int side) {
  require(length >= 0 && side >= kPatchPixels, "a patch must be at least 64 pixels wide");
  return PatchGrid::cells(length, side);
}

// `patches` are rows of side, top cell and left cell.
Array<std::uint8_t> describe_patches(const py::array& image, const Array<std::int32_t>& patches) {
  const Pixels pixels(image);
  require_shape(patches, "patches", {-1, 3});
  const std::size_t count = std::size_t(patches.shape(0));
  const std::int32_t* places = patches.data();
  std::vector<int> sides;
  for (const std::int32_t* patch = places; patch != places + 3 * count; patch += 3) {
    if (patch[1] < 0 || patch[1] > patch_cells(pixels.rows, patch[0]) - kPatchCells || patch[2] < 0 ||
        patch[2] > patch_cells(pixels.cols, patch[0]) - kPatchCells) {
      throw py::value_error("a patch must lie inside the image");
    }
    if (std::find(sides.begin(), sides.end(), patch[0]) == sides.end()) sides.push_back(patch[0]);
  }
  Array<std::uint8_t> descriptors({patches.shape(0), py::ssize_t(kDescriptorLength)});
  std::uint8_t* output = descriptors.mutable_data();
  {
    py::gil_scoped_release unlocked;
    Scratch arena;
    const Image planes = pixels.planes(arena);
    const Arena::Mark start = arena.mark();
    for (const int side : sides) {
      const PatchGrid grid(planes, side, arena);
      for (std::size_t i = 0; i < count; ++i) {
        if (places[3 * i] == side) grid.describe(places[3 * i + 1], places[3 * i + 2], output + i * kDescriptorLength);
      }
      arena.rewind(start);
    }
  }
  return descriptors;
}

Array<float> window_saliency(const Array<std::uint8_t>& image, const Array<std::int32_t>& windows) {
  require_shape(image, "image", {-1, -1, 3});
  require_shape(windows, "windows", {-1, 4});
  require(image.size() && image.size() / 3 <= kMaxSaliencyPixels, "image must have 1 to 32768 pixels");
  const int rows = int(image.shape(0)), cols = int(image.shape(1));
  const std::int32_t *begin = windows.data(), *end = begin + windows.size();
  for (const std::int32_t* box = begin; box != end; box += 4) {
    if (box[0] < 0 || box[0] >= box[2] || box[2] > cols || box[1] < 0 || box[1] >= box[3] || box[3] > rows) {
      throw py::value_error("a window must lie inside the image, and not be empty");
    }
  }
  Array<float> scores(windows.shape(0));
  float* output = scores.mutable_data();
  {
    py::gil_scoped_release unlocked;
    Composition composition(image.data(), rows, cols);
    for (const std::int32_t* box = begin; box != end; box += 4) *output++ = composition.saliency(box);
  }
  return scores;
}

Products products_of(const Array<std::uint8_t>& rows, const Array<std::int8_t>& panels,
                     const Array<std::int32_t>& offsets, int offsets_each = 1) {
  require_shape(panels, "panels", {-1, -1, kPanel, 4});
  require_shape(rows, "rows", {-1, 4 * panels.shape(1)});
  require_shape(offsets, "offsets", {offsets_each * kPanel * panels.shape(0)});
  return {rows.data(),
          panels.data(),
          offsets.data(),
          std::size_t(rows.shape(0)),
          std::size_t(panels.shape(0)),
          std::size_t(panels.shape(1))};
}

// A group with no rows gets the lowest integer.
Array<std::int32_t> pool_bytes(const Array<std::uint8_t>& rows, const Array<std::int8_t>& panels,
                               const Array<std::int32_t>& offsets, const Array<std::int32_t>& groups, int n_groups) {
  const Products job = products_of(rows, panels, offsets);
  require_shape(groups, "groups", {rows.shape(0)});
  const std::int32_t* row_groups = groups.data();
  require(std::all_of(row_groups, row_groups + job.n_rows, [&](int group) { return group >= 0 && group < n_groups; }),
          "groups must be from 0 to n_groups - 1");
  Array<std::int32_t> highest({py::ssize_t(n_groups), offsets.shape(0)});
  std::int32_t* output = highest.mutable_data();
  std::fill_n(output, highest.size(), INT32_MIN);
  {
    py::gil_scoped_release unlocked;
    matching_kernels().pool(job, row_groups, output);
  }
  return highest;
}

Array<std::int32_t> match_bytes(const Array<std::uint8_t>& rows, const Array<std::int8_t>& panels,
                                const Array<std::int32_t>& offsets, bool best_only) {
  const Products job = products_of(rows, panels, offsets, best_only ? 2 : 1);
  Array<std::int32_t> result({best_only ? 2 : rows.shape(0), best_only ? rows.shape(0) : offsets.shape(0)});
  std::int32_t* output = result.mutable_data();
  {
    py::gil_scoped_release unlocked;
    (best_only ? matching_kernels().find_best : matching_kernels().multiply)(job, output);
  }
  return result;
}

}  // namespace

void bind_codebook(py::module_& module) {
  module.def("patch_cells", patch_cells);
  module.def("describe_patches", describe_patches);
  module.def("window_saliency", window_saliency);
  module.def("match_bytes", match_bytes);
  module.def("pool_bytes", pool_bytes);
}

}  // namespace levan
