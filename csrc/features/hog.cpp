#include "features/hog.hpp"

namespace levan {

HogStream::HogStream(const Planes<double>& image, const std::vector<Output>& outputs, Arena& arena) : image_(image) {
  int most_cells = 0;
  for (const Output& output : outputs) {
    most_cells = std::max(most_cells, output.features.cols + 2);
    widest_ = std::max(widest_, (output.features.cols + 2) * output.cell_size);
  }
  const int length = padded(std::max(widest_, image.cols));
  // The odd number of cache lines keeps the bins from competing for the same cache sets.
  votes_ = {arena.take<float>(length), arena.take<std::int32_t>(length), 2 * padded(most_cells) + 16};
  for (const Output& output : outputs) {
    Grid grid{output, output.features.rows + 2, output.features.cols + 2, nullptr, nullptr, {}};
    const int stride = padded(grid.cols);
    grid.pairs = arena.zeros<float>(std::size_t(kBins) * votes_.bin_stride);
    grid.carry = arena.zeros<float>(std::size_t(kBins) * stride);
    for (CellRow& row : grid.latest) row = make_cell_row(grid.cols, arena);
    grids_.push_back(grid);
  }
}

// Where a grid is larger than the image, the last gradient is repeated, to the right and downwards.
void HogStream::advance(int rows) {
  for (; !grids_.empty() && next_row_ + 1 < rows; ++next_row_) {
    const double* around[9];
    for (int i = 0; i < 9; ++i) around[i] = image_.row(next_row_ - 1 + i / 3, i % 3);
    kernels_.gradients(around, image_.cols, votes_);
    for (int x = image_.cols - 1; x < widest_; ++x) {
      votes_.magnitudes[x] = votes_.magnitudes[image_.cols - 2];
      votes_.offsets[x] = votes_.offsets[image_.cols - 2];
    }
    for (Grid& grid : grids_) {
      const int last = grid.rows * grid.output.cell_size - 2;
      const bool is_final = next_row_ == image_.rows - 2;
      for (int y = next_row_; y <= (is_final ? last : std::min(next_row_, last)); ++y) vote(grid, y);
      while (is_final && grid.open_row < grid.rows) close_row(grid);
    }
  }
}

void HogStream::vote(Grid& grid, int y) {
  const int size = grid.output.cell_size;
  const int place = 2 * y + 1 + size;  // in halves of a pixel, from the centre of row -1
  while (grid.open_row < place / (2 * size) - 1) close_row(grid);
  kernels_.vote(votes_, grid.cols * size - 2, size, float(place % (2 * size)) / float(2 * size), grid.pairs);
}

void HogStream::close_row(Grid& grid) {
  const int y = grid.open_row++;
  const CellRow above = grid.latest[(y + 1) & 1], row = grid.latest[y & 1];
  kernels_.close_row(grid.pairs, votes_.bin_stride, grid.carry, grid.cols, above, row);
  const FeatureMap& features = grid.output.features;
  if (y >= 2) kernels_.normalise(above, row, grid.cols, features.data + std::size_t(y - 2) * features.cols * kChannels);
}

}  // namespace levan
