// Products and sums are rounded separately and in the reference's order: the last bit of a resized pixel decides the
// orientation bin of every near-vertical gradient. The band is transposed between the passes, so that both run along
// whole vectors.
#include "features/resize_kernels.hpp"
#include "runtime/simd.hpp"

namespace levan::LEVAN_TARGET {
namespace {

static_assert(kDoubles <= kMostBandRows);

LEVAN_INLINE Doubles samples(const std::uint8_t* from) { return bytes_to_doubles(from); }
LEVAN_INLINE Doubles samples(const double* from) { return load(from); }

// The compiler vectorises this wherever the target can shuffle bytes.
void split_row(const std::uint8_t* __restrict pixels, int cols, std::uint8_t* __restrict planes, int stride) {
  for (std::ptrdiff_t x = 0; x < cols; ++x) {
    planes[x] = pixels[3 * x];
    planes[stride + x] = pixels[3 * x + 1];
    planes[2 * stride + x] = pixels[3 * x + 2];
  }
}

// kCount is the number of taps, or 0 where it is known only at run time.
template <int kCount, class Sample>
void vertical_pass(const Band<Sample> band) {
  const int count = kCount ? kCount : band.vertical_count;
  for (int x = 0; x < band.input_cols; x += kDoubles) {
    Doubles square[kDoubles];
    LEVAN_UNROLL
    for (int row = 0; row < kDoubles; ++row) {
      const Sample* const* inputs = band.inputs + row * count;
      const double* weights = band.vertical_weights + row * count;
      square[row] = samples(inputs[0] + x) * weights[0];
      for (int k = 1; k < count; ++k) square[row] += samples(inputs[k] + x) * weights[k];
    }
    transpose(square);
    LEVAN_UNROLL
    for (int i = 0; i < kDoubles; ++i) store(band.scratch + (x + i) * kDoubles, square[i]);
  }
}

template <int kCount>
void horizontal_pass(const double* columns, const Taps taps, double* const* outputs, int cols) {
  const int count = kCount ? kCount : taps.count;
  double* rows[kDoubles];
  for (int row = 0; row < kDoubles; ++row) rows[row] = outputs[row];
  for (int x = 0; x < cols; x += kDoubles) {
    Doubles square[kDoubles];
    LEVAN_UNROLL
    for (int i = 0; i < kDoubles; ++i) {
      const double* inputs = columns + std::ptrdiff_t(taps.first[x + i]) * kDoubles;
      const double* weights = taps.weights + std::ptrdiff_t(x) * count + i * count;
      square[i] = load(inputs) * weights[0];
      for (int k = 1; k < count; ++k) square[i] += load(inputs + k * kDoubles) * weights[k];
    }
    transpose(square);
    LEVAN_UNROLL
    for (int row = 0; row < kDoubles; ++row) store(rows[row] + x, square[row]);
  }
}

template <class Sample>
void resize_band(const Band<Sample>& band) {
  const int down = band.vertical_count, across = band.horizontal.count;
  if (down == 1 && across == 1 && band.input_cols == band.output_cols) {  // scale 1
    for (int row = 0; row < kDoubles; ++row) {
      const Sample* input = band.inputs[row];
      double* output = band.outputs[row];
      for (int x = 0, cols = band.input_cols; x < cols; x += kDoubles) store(output + x, samples(input + x));
    }
    return;
  }
  (down == 2 ? vertical_pass<2, Sample> : down == 3 ? vertical_pass<3, Sample> : vertical_pass<0, Sample>)(band);
  const auto second = across == 2 ? horizontal_pass<2> : across == 3 ? horizontal_pass<3> : horizontal_pass<0>;
  second(band.scratch, band.horizontal, band.outputs, band.output_cols);
}

}  // namespace

const ResizeKernels resize_kernels_table = {kDoubles, split_row, resize_band<std::uint8_t>, resize_band<double>};

}  // namespace levan::LEVAN_TARGET
