#include "codebook/descriptor.hpp"

#include <array>
#include <vector>

#include "codebook/colour.hpp"
#include "features/pyramid.hpp"
#include "features/resize.hpp"

namespace levan {
namespace {

constexpr int kCounts = kDescriptorLength - kHogLength;
constexpr int kArea = kPatchPixels * kPatchPixels;
// The three parts' scales set their weights in the SVM.
constexpr float kHogScale = 64, kPatternScale = 400, kColourScale = 64;
constexpr std::uint8_t kNoise = 2;  // grey levels by which a neighbour may be brighter and still count as equal
constexpr float kChromaBin = 5;     // of a* and b*; grey lies in the middle of a bin

// scale * sqrt(count / total), for each count.
template <int kTotal>
std::array<std::uint8_t, kTotal + 1> roots(float scale) {
  std::array<std::uint8_t, kTotal + 1> table;
  for (int i = 0; i <= kTotal; ++i)
    table[i] = std::uint8_t(std::min(scale * std::sqrt(float(i) / kTotal) + 0.5f, 127.f));
  return table;
}

// The index that mirroring at both ends gives.
int reflect(int i, int length) { return i < 0 ? -1 - i : i >= length ? 2 * length - 1 - i : i; }

// The bins of L*, a* and b*, five bits each, for the top six bits of red, green and blue.
std::vector<std::uint16_t> colour_table() {
  const auto bin = [](float position) { return std::clamp(int(position), 0, kColourBins - 1); };
  const auto chroma = [&](float value) { return bin(value / kChromaBin + (kColourBins + 1) / 2.f); };
  const auto middle = [](int bits) { return std::uint8_t((bits & 63) * 4 + 2); };
  std::vector<std::uint16_t> table(1 << 18);
  for (int i = 0; i < 1 << 18; ++i) {
    const Lab lab = LabTable::get()(middle(i >> 12), middle(i >> 6), middle(i));
    table[i] = std::uint16_t(bin(lab.lightness * kColourBins / 100) | chroma(lab.a) << 5 | chroma(lab.b) << 10);
  }
  return table;
}

// `__restrict` lets the compiler vectorise these two.
void to_grey(const std::uint8_t* red, const std::uint8_t* green, const std::uint8_t* blue, int count,
             std::uint8_t* __restrict grey) {
  for (int x = 0; x < count; ++x)
    grey[x] = std::uint8_t(std::uint16_t(77 * red[x] + 150 * green[x] + 29 * blue[x] + 128) >> 8);
}

// Bit k is set where neighbour k, clockwise from the top left, is clearly brighter than the pixel.
// Masks in place of conditions keep the loop free of branches.
void find_patterns(const std::uint8_t* grey, std::ptrdiff_t stride, int count, std::uint8_t* __restrict patterns) {
  const std::uint8_t *above = grey - stride, *below = grey + stride;
  for (std::ptrdiff_t x = 0; x < count; ++x) {
    const std::int16_t limit = std::int16_t(grey[x] + kNoise);
    const auto bit = [limit](std::uint8_t neighbour, int value) {
      return std::int16_t(limit - neighbour) >> 15 & value;
    };
    patterns[x] =
        std::uint8_t(bit(above[x - 1], 1) | bit(above[x], 2) | bit(above[x + 1], 4) | bit(grey[x + 1], 8) |
                     bit(below[x + 1], 16) | bit(below[x], 32) | bit(below[x - 1], 64) | bit(grey[x - 1], 128));
  }
}

}  // namespace

int PatchGrid::cells(int length, double side) { return scaled_length(length, kPatchPixels / side) / kCellPixels; }

PatchGrid::PatchGrid(const Image& image, double side, Arena& arena)
    : rows_(cells(rows_of(image), side)), cols_(cells(cols_of(image), side)) {
  FeatureMap map{nullptr, rows_, cols_};
  const std::size_t size = map.size();
  std::uint8_t* hog = hog_ = arena.take<std::uint8_t>(size);
  counts_ = arena.take<std::uint16_t>(std::size_t(rows_ + 1) * (cols_ + 1) * kCounts);
  const Arena::Mark start = arena.mark();
  const Planes<std::uint8_t> level = shrink(image, side, arena);
  const float* features = map.data = arena.take<float>(size);
  compute_hog(level, kCellPixels, map, arena);
  for (std::size_t i = 0; i < size; ++i) hog[i] = std::uint8_t(std::min(int(features[i] * kHogScale + 0.5f), 127));
  count_cells(level, arena);
  arena.rewind(start);
}

// The cells, with one more on every side, which HOG needs. Beyond its edges the image is mirrored.
Planes<std::uint8_t> PatchGrid::shrink(const Image& image, double side, Arena& arena) const {
  Resizer resizer(image, kPatchPixels / side, arena);
  const Planes<double>& small = resizer.output();
  Planes<std::uint8_t> level{nullptr, (rows_ + 2) * kCellPixels, (cols_ + 2) * kCellPixels};
  level.data = arena.zeros<std::uint8_t>(std::size_t(level.rows) * 3 * padded(level.cols));
  const int rows = small.rows, top = kCellPixels - rows % kCellPixels / 2;
  const int cols = small.cols, left = kCellPixels - cols % kCellPixels / 2;
  for (int y = 0; resizer.advance(rows_of(image));) {
    for (; y < resizer.rows_done(); ++y) {
      for (int colour = 0; colour < 3; ++colour) {
        const double* from = small.row(y, colour);
        std::uint8_t* to = level.row(top + y, colour) + left;
        for (int x = 0; x < cols; ++x) to[x] = std::uint8_t(int(from[x] + 0.5));
        for (int x = -left; x < 0; ++x) to[x] = to[reflect(x, cols)];
        for (int x = cols; x < level.cols - left; ++x) to[x] = to[reflect(x, cols)];
      }
    }
  }
  for (int y = -top; y < level.rows - top; ++y) {
    if (y < 0 || y >= rows)
      std::copy_n(level.row(top + reflect(y, rows), 0), 3 * padded(level.cols), level.row(top + y, 0));
  }
  return level;
}

void PatchGrid::count_cells(const Planes<std::uint8_t>& image, Arena& arena) {
  const int stride = image.cols, width = cols_ * kCellPixels;
  std::uint8_t* grey = arena.take<std::uint8_t>(std::size_t(image.rows) * stride);
  for (int y = 0; y < image.rows; ++y) {
    to_grey(image.row(y, 0), image.row(y, 1), image.row(y, 2), stride, grey + std::size_t(y) * stride);
  }
  static const std::vector<std::uint16_t> colours = colour_table();
  const std::size_t line = std::size_t(cols_ + 1) * kCounts;
  std::uint8_t* patterns = arena.take<std::uint8_t>(width);
  std::uint16_t* cells = arena.take<std::uint16_t>(line);
  std::fill_n(counts_, line, std::uint16_t(0));
  for (int row = 0; row < rows_; ++row) {
    std::fill_n(cells, line, std::uint16_t(0));
    for (int y = (row + 1) * kCellPixels; y < (row + 2) * kCellPixels; ++y) {
      find_patterns(grey + std::size_t(y) * stride + kCellPixels, stride, width, patterns);
      std::uint16_t* bins = cells + kCounts;
      for (int x = 0; x < width; x += kCellPixels, bins += kCounts) {
        for (int i = 0; i < kCellPixels; ++i) ++bins[patterns[x + i]];
      }
      if (y % 2) continue;  // colour is read at every second row and column
      const std::uint8_t *red = image.row(y, 0), *green = image.row(y, 1), *blue = image.row(y, 2);
      bins = cells + kCounts + kPatterns;
      for (int left = kCellPixels; left <= width; left += kCellPixels, bins += kCounts) {
        for (int x = left; x < left + kCellPixels; x += 2) {
          const unsigned three = colours[red[x] >> 2 << 12 | green[x] >> 2 << 6 | blue[x] >> 2];
          ++bins[three & 31], ++bins[kColourBins + (three >> 5 & 31)], ++bins[2 * kColourBins + (three >> 10)];
        }
      }
    }
    std::uint16_t* above = counts_ + row * line;
    for (std::size_t i = kCounts; i < line; ++i) cells[i] += cells[i - kCounts];
    for (std::size_t i = 0; i < line; ++i) above[line + i] = above[i] + cells[i];
  }
}

void PatchGrid::describe(int row, int col, std::uint8_t* descriptor) const {
  static const auto pattern_roots = roots<kArea>(kPatternScale);
  static const auto colour_roots = roots<kArea / 4>(kColourScale);
  for (int y = row; y < row + kPatchCells; ++y) {
    descriptor = std::copy_n(hog_ + (std::size_t(y) * cols_ + col) * kChannels, kPatchCells * kChannels, descriptor);
  }
  const std::uint16_t* top = counts_ + (std::size_t(row) * (cols_ + 1) + col) * kCounts;
  const std::uint16_t* bottom = top + std::size_t(kPatchCells) * (cols_ + 1) * kCounts;
  constexpr int kAcross = kPatchCells * kCounts;
  std::uint16_t counts[kCounts];
  for (int i = 0; i < kCounts; ++i)
    counts[i] = std::uint16_t(bottom[kAcross + i] - bottom[i] - top[kAcross + i] + top[i]);
  for (int i = 0; i < kPatterns; ++i) descriptor[i] = pattern_roots[counts[i]];
  for (int i = kPatterns; i < kCounts; ++i) descriptor[i] = colour_roots[counts[i]];
}

}  // namespace levan
