// Vector lanes run across channels in the forward transform, and across filters in the products and the inverse.
#include "detect/fft/fourier_kernels.hpp"
#include "runtime/simd.hpp"

namespace levan::LEVAN_TARGET {
namespace {

constexpr int kHalf = kChannels / 2;
constexpr int kSlotSize = 3 * kChannels;
constexpr int kPrefetched = kFloats;  // filters, in one pass over a slot

struct Complex {
  Floats re, im;
};
LEVAN_INLINE Complex operator+(Complex a, Complex b) { return {a.re + b.re, a.im + b.im}; }
LEVAN_INLINE Complex operator-(Complex a, Complex b) { return {a.re - b.re, a.im - b.im}; }
LEVAN_INLINE Complex plus_i(Complex a, Complex b) { return {a.re - b.im, a.im + b.re}; }       // a + ib
LEVAN_INLINE Complex minus_i(Complex a, Complex b) { return {a.re + b.im, a.im - b.re}; }      // a - ib
LEVAN_INLINE Complex conj_plus_i(Complex a, Complex b) { return {a.re + b.im, b.re - a.im}; }  // conj a + i conj b

// z * exp(-2 pi i n / 16)
LEVAN_INLINE Complex rotate(Complex z, int n) {
  constexpr float c1 = 0.92387953251128674f, c2 = 0.70710678118654752f, c3 = 0.38268343236508977f;
  constexpr float cosines[10] = {1, c1, c2, c3, 0, -c3, -c2, -c1, -1, -c1};
  constexpr float sines[10] = {0, c3, c2, c1, 1, c1, c2, c3, 0, -c3};
  if (n == 0) return z;
  if (n == 4) return {z.im, -z.re};
  return {xsimd::fma(z.re, Floats(cosines[n]), z.im * sines[n]),
          xsimd::fnma(z.re, Floats(sines[n]), z.im * cosines[n])};
}

LEVAN_INLINE void fft4(Complex a, Complex b, Complex c, Complex d, Complex* out) {
  const Complex sum = a + c, difference = a - c, other_sum = b + d, other_difference = b - d;
  out[0] = sum + other_sum;
  out[1] = minus_i(difference, other_difference);
  out[2] = sum - other_sum;
  out[3] = plus_i(difference, other_difference);
}

// Reads input(n) and calls output(k, value). Once unrolled, whatever feeds only unused outputs is compiled away.
template <class Input, class Output>
LEVAN_INLINE void fft16(Input input, Output output) {
  Complex middle[4][4];
  LEVAN_UNROLL
  for (int n = 0; n < 4; ++n) {
    fft4(input(n), input(n + 4), input(n + 8), input(n + 12), middle[n]);
    LEVAN_UNROLL
    for (int k = 1; k < 4; ++k) middle[n][k] = rotate(middle[n][k], n * k);
  }
  LEVAN_UNROLL
  for (int k = 0; k < 4; ++k) {
    Complex result[4];
    fft4(middle[0][k], middle[1][k], middle[2][k], middle[3][k], result);
    LEVAN_UNROLL
    for (int m = 0; m < 4; ++m) output(k + 4 * m, result[m]);
  }
}

// The first kTileOutputs values of the unscaled inverse, which is the transform of the reversed input.
template <class Input, class Output>
LEVAN_INLINE void inverse_fft16(Input input, Output output) {
  fft16([&](int k) { return input((kTile - k) % kTile); },
        [&](int n, Complex value) {
          if (n < kTileOutputs) output(n, value);
        });
}

constexpr int first_slot(int column) { return column == 0 ? 0 : column == 8 ? 9 : 2 + kTile * column; }

LEVAN_INLINE void store_planes(float* slot, Floats re, Floats im) {
  store(slot, re + im);
  store(slot + kChannels, re);
  store(slot + 2 * kChannels, im);
}

LEVAN_INLINE void store_planes(std::int16_t* slot, Floats re, Floats im) {
  const Ints a = xsimd::nearbyint_as_int(re * kShortScale), b = xsimd::nearbyint_as_int(im * kShortScale);
  store_shorts(slot, a + b);
  store_shorts(slot + kChannels, a);
  store_shorts(slot + 2 * kChannels, b);
}

template <class Number>
LEVAN_FLATTEN void transform(const float* const* cells, Number* spectrum) {
  for (int channel = 0; channel < kHalf; channel += kFloats) {
    Complex rows[kTile][kTile + 1];  // (column frequency, row), with a spare to spread them over the cache sets
    for (int y = 0; y < kTile; ++y) {
      const float* const* row = cells + y * kTile;
      fft16([&](int x) { return Complex{load(row[x] + channel), load(row[x] + kHalf + channel)}; },
            [&](int u, Complex value) { rows[u][y] = value; });
    }
    for (int u = 0; u <= 8; ++u) {
      Number* slots = spectrum + first_slot(u) * kSlotSize + 2 * channel;
      const auto direct = [&](int k, Complex z) { store_planes(slots + k * kSlotSize, z.re, z.im); };
      const auto negated = [&](int k, Complex z) {
        store_planes(slots + (kTile - k) % kTile * kSlotSize + kFloats, z.re, -z.im);
      };
      if (u % 8 == 0) {
        fft16([&](int y) { return rows[u][y]; },
              [&](int k, Complex z) {
                if (k <= 8) direct(k, z);
                if (k == 0 || k >= 8) negated(k, z);
              });
      } else {
        fft16([&](int y) { return rows[u][y]; }, direct);
        fft16([&](int y) { return rows[kTile - u][y]; }, negated);
      }
    }
  }
}

// The products of one column of frequencies, and the columns once inverted; [0] holds column 0 + i column 8.
constexpr int kMostSlots = 18;
struct Workspace {
  Complex products[kTileBatch][kPanelVectors][kMostSlots + 1];
  Complex columns[kTileBatch][kPanelVectors][8][kTileOutputs];
};

// Adds the products of the channels that share a lane.
LEVAN_INLINE Floats add_products(Floats sums, const float* tile, const float* filters) {
  return xsimd::fma(Floats(*tile), load(filters), sums);
}
LEVAN_INLINE Ints add_products(Ints sums, const std::int16_t* tile, const std::int16_t* filters) {
  return dot_shorts(sums, four_bytes(tile), load_bytes(filters));
}
LEVAN_INLINE Floats as_floats(Floats sums) { return sums; }
LEVAN_INLINE Floats as_floats(Ints sums) { return xsimd::to_float(sums); }

// One slot of kTiles tiles against the panel: three real matrix products whose sums stay in registers.
// `products` is that slot of the first tile and vector in the workspace.
template <int kTiles, int kVectors, class Number>
LEVAN_FLATTEN void multiply(const Number* spectra, const Number* panel, Complex* products, const Number* upcoming) {
  using Sums = std::conditional_t<sizeof(Number) == 4, Floats, Ints>;
  constexpr int kLane = 4 / sizeof(Number), kCount = kTiles * kVectors;
  Sums sums[kCount], shared[kCount];
  LEVAN_UNROLL
  for (int plane = 0; plane < 3; ++plane) {
    LEVAN_UNROLL
    for (int i = 0; i < kCount; ++i) sums[i] = plane == 0 ? Sums(0) : plane == 1 ? sums[i] : shared[i];
    LEVAN_UNROLL
    for (int tile = 0; tile < kTiles; ++tile) prefetch_all<kChannels>(spectra + tile * kSpectrumSize + kSlotSize);
    LEVAN_NO_UNROLL
    for (const Number* end = spectra + kChannels; spectra != end; upcoming += kPrefetched * 4 * kLane) {
      prefetch_all<kPrefetched * 4 * kLane>(upcoming);
      LEVAN_UNROLL
      for (int step = 0; step < 4; ++step, spectra += kLane, panel += kVectors * kFloats * kLane) {
        LEVAN_UNROLL
        for (int i = 0; i < kCount; ++i) {
          sums[i] =
              add_products(sums[i], spectra + i / kVectors * kSpectrumSize, panel + i % kVectors * kFloats * kLane);
        }
      }
    }
    LEVAN_UNROLL
    for (int i = 0; i < kCount; ++i) {
      Complex& product = products[(i / kVectors * kPanelVectors + i % kVectors) * (kMostSlots + 1)];
      if (plane == 0) shared[i] = sums[i];
      if (plane > 0) (plane == 1 ? product.im : product.re) = as_floats(sums[i]);
    }
  }
}

template <int kVectors, class Number>
void multiply_slot(const Number* spectra, int tiles, const Number* panel, Workspace& work, int slot) {
  constexpr int kPanelSlotSize = kSlotSize * kVectors * kFloats;
  constexpr int kTiles = kRegisters == 16 && kVectors == 3 ? 4 : kTilesAtOnce;
  // Each pass over this slot's filters fetches a share of the next slot's.
  const Number* upcoming = panel + kPanelSlotSize;
  int tile = 0;
  const auto passes = [&](auto width) {
    for (; tile + int(width) <= tiles; tile += int(width)) {
      multiply<int(width), kVectors>(spectra + tile * kSpectrumSize, panel, &work.products[tile][0][slot], upcoming);
      if (upcoming + kSlotSize * kPrefetched < panel + 2 * kPanelSlotSize) upcoming += kSlotSize * kPrefetched;
    }
  };
  passes(std::integral_constant<int, kTiles>());
  passes(std::integral_constant<int, 4>());
  passes(std::integral_constant<int, 3>());
  passes(std::integral_constant<int, 2>());
  passes(std::integral_constant<int, 1>());
}

// Columns 0 and 8 invert to real values, so they share one transform.
LEVAN_FLATTEN void invert_column(const Complex* products, bool is_pair, Complex* column) {
  const auto output = [&](int y, Complex value) { column[y] = value; };
  if (!is_pair) return inverse_fft16([&](int k) { return products[k]; }, output);
  inverse_fft16(
      [&](int k) {
        return k <= 8 ? plus_i(products[k], products[9 + k])
                      : conj_plus_i(products[kTile - k], products[9 + kTile - k]);
      },
      output);
}

// Rows are real too, and go two at a time.
LEVAN_FLATTEN void invert_rows(const Complex (*columns)[kTileOutputs], Floats units, float* output,
                               std::ptrdiff_t row_stride, const float* next_output, std::ptrdiff_t next_stride) {
  for (int y = 0; y < kTileOutputs; y += 2) {
    prefetch_all<32 * kFloats>(reinterpret_cast<const float*>(columns + 8) + y * 16 * kFloats);
    prefetch_all<(kTileOutputs + 1) * kFloats>(next_output + y * next_stride);
    prefetch_all<(kTileOutputs + 1) * kFloats>(next_output + (y + 1) * next_stride);
    const int next = y + 1 < kTileOutputs ? y + 1 : y;
    float *upper = output + y * row_stride, *lower = output + next * row_stride;
    inverse_fft16(
        [&](int u) {
          if (u == 0) return Complex{columns[0][y].re, columns[0][next].re};
          if (u == 8) return Complex{columns[0][y].im, columns[0][next].im};
          return u < 8 ? plus_i(columns[u][y], columns[u][next])
                       : conj_plus_i(columns[kTile - u][y], columns[kTile - u][next]);
        },
        [&](int x, Complex value) {
          store(lower + x * kFloats, value.im * units);
          store(upper + x * kFloats, value.re * units);
        });
  }
}

template <class Number>
void correlate(const Number* spectra, int tiles, FilterPanel<Number> filters, const TileOutput* outputs,
               float* scratch) {
  const auto [panel, units, vectors] = filters;
  Workspace& work = *reinterpret_cast<Workspace*>(scratch);
  const auto multiply_all = vectors == 3   ? multiply_slot<3, Number>
                            : vectors == 2 ? multiply_slot<2, Number>
                                           : multiply_slot<1, Number>;
  for (int u = 0; u < 8; ++u) {
    for (int k = 0; k < (u == 0 ? kMostSlots : kTile); ++k) {
      const int slot = first_slot(u) + k;
      multiply_all(spectra + slot * kSlotSize, tiles, panel + slot * kSlotSize * vectors * kFloats, work, k);
    }
    for (int tile = 0; tile < tiles; ++tile) {
      for (int v = 0; v < vectors; ++v) invert_column(work.products[tile][v], u == 0, work.columns[tile][v][u]);
    }
  }
  for (int tile = 0; tile < tiles; ++tile) {
    const TileOutput& output = outputs[tile];
    for (int v = 0; v < vectors; ++v) {
      const bool is_last = v + 1 == vectors;
      const TileOutput& next = outputs[tile + (is_last && tile + 1 < tiles)];
      invert_rows(work.columns[tile][v], load(units + v * kFloats), output.data + v * output.vector_stride,
                  output.row_stride, next.data + (is_last ? 0 : v + 1) * next.vector_stride, next.row_stride);
    }
  }
}

}  // namespace

const FourierKernels fourier_kernels_table = {{transform<float>, correlate<float>},
                                              {transform<std::int16_t>, correlate<std::int16_t>},
                                              kFloats,
                                              sizeof(Workspace) / sizeof(float)};

}  // namespace levan::LEVAN_TARGET
