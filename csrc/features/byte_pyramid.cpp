#include "features/byte_pyramid.hpp"

#include "features/resize.hpp"

namespace levan {
namespace {

int round_up(int length, int multiple) { return (length + multiple - 1) / multiple * multiple; }

// Room for whole vectors along a row. An odd number of cache lines spreads rows over the cache's sets.
std::ptrdiff_t row_stride(int length) { return (round_up(length, kWidestVector) + kWidestVector) | kWidestVector; }

// An image in fixed point. Each row is three planes: red, green, blue.
struct ShortImage {
  int rows, cols;
  std::ptrdiff_t stride;
  std::int16_t* data;
  bool is_exact = false;  // whether the reference rounds all columns alike

  ShortImage(int row_count, int col_count, Arena& arena) : rows(row_count), cols(col_count), stride(row_stride(cols)) {
    data = arena.take<std::int16_t>(kWidestVector + round_up(rows, kWidestVector) * 3 * stride) + kWidestVector;
  }
  std::int16_t* row(int y, int colour) const { return data + (std::ptrdiff_t(y) * 3 + colour) * stride; }
};

// Output i averages the inputs from i * inputs / outputs on. The last taps repeat up to a whole vector.
const ThreeTaps* area_taps(int inputs, int outputs, Arena& arena) {
  ThreeTaps* taps = arena.take<ThreeTaps>(round_up(outputs, kWidestVector));
  const float unit = 32767.f / float(inputs);
  // An input is `outputs` long and an output `inputs` long. The output starts `into` its first input.
  for (int i = 0, first = 0, into = 0; i < outputs; ++i) {
    const int beyond_first = into + inputs - outputs, beyond_second = std::max(beyond_first - outputs, 0);
    const auto weight = [&](int length) { return std::int16_t(float(length) * unit + 0.5f); };
    taps[i] = {first, {weight(beyond_first - beyond_second), weight(beyond_second)}};
    const bool skips_one = beyond_first >= outputs;
    first += 1 + skips_one, into = skips_one ? beyond_second : beyond_first;
  }
  std::fill(taps + outputs, taps + round_up(outputs, kWidestVector), taps[outputs - 1]);
  return taps;
}

// The codes of an image whose rows arrive in order. Several cell sizes share one set of gradients.
class ByteHogStream {
 public:
  struct Output {
    int cell_size;
    FeatureMap shape;
    CodeRows codes;
  };

  ByteHogStream(const ShortImage& image, const std::vector<Output>& outputs, Arena& arena) : image_(image) {
    for (const Output& output : outputs) {
      const int size = output.cell_size, rows = output.shape.rows + 2, cells = output.shape.cols + 2;
      const std::ptrdiff_t stride = row_stride(padded(cells) * size);
      const auto planes = [&] { return arena.zeros<std::int16_t>(kBins * stride); };
      grids_.push_back({output,
                        {size, {}, cells, planes(), planes(), stride},
                        {make_cell_row(cells, arena), make_cell_row(cells, arena)}});
      widest_ = std::max(widest_, cells * size);
      end_row_ = std::max(end_row_, rows * size + size / 2);
    }
    const auto line = [&] {
      return arena.zeros<std::int16_t>(kWidestVector + row_stride(std::max(widest_, image.cols))) + kWidestVector;
    };
    for (ShortGradients& row : ring_) row = {line(), line()};
    no_votes_ = {line(), line()};
  }

  // Uses the image's first `rows` rows. The codes are complete once that is all of them.
  void advance(int rows) {
    for (const int end = rows < image_.rows ? std::min(rows - 1, end_row_) : end_row_; next_row_ < end; ++next_row_) {
      if (next_row_ >= 1 && next_row_ <= image_.rows - 2) compute_gradients(next_row_);
      for (Grid& grid : grids_) {
        const int size = grid.band.cell_size, past_centre = next_row_ + 1 + size / 2;
        if ((past_centre & (size - 1)) == 0) close_row(grid, past_centre / size - 2);
      }
    }
  }

 private:
  struct Grid {
    Output output;
    VotingBand band;
    CellRow latest[2];
  };

  // Where a grid is larger than the image, the last gradient is repeated, to the right and downwards.
  void compute_gradients(int y) {
    const ShortGradients row = ring_[y % kLargestByteCell];
    kernels_.gradients(image_.row(y, 0), image_.stride, image_.cols, !image_.is_exact, row);
    row.magnitudes[0] = 0;
    for (int x = image_.cols - 1; x < widest_; ++x)
      row.magnitudes[x] = row.magnitudes[x - 1], row.bins[x] = row.bins[x - 1];
  }

  // Row -1 only starts the carry.
  void close_row(Grid& grid, int cell_row) {
    const auto& [size, shape, codes] = grid.output;
    if (cell_row >= shape.rows + 2) return;
    for (int i = 0; i < size; ++i) {
      const int y = next_row_ + 1 - size + i;
      const bool votes = y >= 1 && y <= (shape.rows + 2) * size - 2;
      grid.band.rows[i] = votes ? ring_[std::min(y, image_.rows - 2) % kLargestByteCell] : no_votes_;
    }
    const CellRow above = grid.latest[(cell_row + 1) & 1], row = grid.latest[cell_row & 1];
    kernels_.close_row(grid.band, above, row);
    if (cell_row < 2) return;
    kernels_.normalise(above, row, grid.band.cells, codes.first + (cell_row - 2) * codes.stride);
  }

  const BytePyramidKernels& kernels_ = byte_pyramid_kernels();
  const ShortImage& image_;
  std::vector<Grid> grids_;
  ShortGradients ring_[kLargestByteCell], no_votes_;
  int widest_ = 0, next_row_ = 0, end_row_ = 0;
};

// Resizes `input` into `image` a band at a time, and passes each band on to `hog` while it is in cache.
template <class Input, class Sample>
void resize_into(const Input& input, void (*kernel)(const ShortBand<Sample>&), const ShortImage& image,
                 ByteHogStream& hog, Arena& arena) {
  const int band_rows = byte_pyramid_kernels().band_rows;
  const ThreeTaps* vertical = area_taps(input.rows, image.rows, arena);
  const ThreeTaps* horizontal = area_taps(input.cols, image.cols, arena);
  std::int16_t* scratch = arena.take<std::int16_t>(std::size_t(input.cols + 2 * kWidestVector) * band_rows);
  const std::ptrdiff_t input_stride = input.row(1, 0) - input.row(0, 0);
  for (int top = 0; top < image.rows; top += band_rows) {
    for (int colour = 0; colour < 3; ++colour) {
      kernel({input.row(0, colour), input_stride, input.rows, input.cols, vertical + top, horizontal,
              image.row(top, colour), 3 * image.stride, std::min(band_rows, image.rows - top), image.cols, scratch});
    }
    hog.advance(top + band_rows);
  }
}

}  // namespace

void compute_byte_chain(const Planes<std::uint8_t>& photo, PyramidShape shape, int chain,
                        const std::vector<Level>& levels, const std::vector<CodeRows>& codes, Arena& arena) {
  std::vector<std::vector<ByteHogStream::Output>> outputs;  // by how often the resized photo is halved
  for (std::size_t l = 0; l < levels.size(); ++l) {
    if (!codes[l].first || !levels[l].features.size()) continue;
    outputs.resize(std::max(levels[l].octave, 1));
    outputs.back().push_back({cell_size_at(shape, levels[l].octave), levels[l].features, codes[l]});
  }
  if (outputs.empty()) return;

  const BytePyramidKernels& kernels = byte_pyramid_kernels();
  const Arena::Mark start = arena.mark();
  const double scale = chain_scale(shape, chain);
  ShortImage image(scaled_length(photo.rows, scale), scaled_length(photo.cols, scale), arena);
  image.is_exact = chain == 0;
  ByteHogStream hog(image, outputs[0], arena);
  if (chain > 0) resize_into(photo, kernels.resize_bytes, image, hog, arena);
  for (int y = 0; chain == 0 && y < image.rows; hog.advance(++y)) {
    for (int colour = 0; colour < 3; ++colour) kernels.widen(photo.row(y, colour), image.cols, image.row(y, colour));
  }
  for (std::size_t halvings = 1; halvings < outputs.size(); ++halvings) {
    ShortImage half(scaled_length(image.rows, 0.5), scaled_length(image.cols, 0.5), arena);
    half.is_exact = image.is_exact && image.cols % 2 == 0;
    ByteHogStream half_hog(half, outputs[halvings], arena);
    resize_into(image, kernels.resize_shorts, half, half_hog, arena);
    image = half;
  }
  arena.rewind(start);
}

}  // namespace levan
