// The HOG pyramid in bytes, for the cascade. It is the method of pyramid.hpp in 16-bit fixed point, which puts four
// times as many pixels in a vector. Its codes differ from the rounded exact features where a gradient lies on the
// border of two bins.
#pragma once
#include "features/byte_pyramid_kernels.hpp"
#include "features/pyramid.hpp"

namespace levan {

// Where a level's codes go.
struct CodeRows {
  std::uint8_t* first;
  std::ptrdiff_t stride;
};
// How many bytes after each row may be overwritten.
constexpr int kSpareCodes = 16 * kChannels;

// Whether the kernels take this image and have this pyramid's cell sizes.
inline bool has_byte_pyramid(const Image& image, PyramidShape shape) {
  return std::holds_alternative<Planes<std::uint8_t>>(image) && shape.cell_size == kLargestByteCell;
}

// Writes the codes of levels[l] to codes[l], unless that is null.
void compute_byte_chain(const Planes<std::uint8_t>& image, PyramidShape shape, int chain,
                        const std::vector<Level>& levels, const std::vector<CodeRows>& codes, Arena& arena);

}  // namespace levan
