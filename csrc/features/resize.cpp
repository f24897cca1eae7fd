#include "features/resize.hpp"

namespace levan {
namespace {

// Output i averages the span of the input that it covers. As in the reference, a sample of which a thousandth or less
// is covered is dropped, and the weights are not renormalised.
Taps area_taps(int inputs, int outputs, Arena& arena) {
  const double ratio = double(inputs) / outputs, unit = double(outputs) / inputs;
  struct Span {
    int begin, end;
    double head, tail;  // the covered shares of the first and last sample; 0 if that one is whole
  };
  const auto span_of = [&](int i) {
    const double from = i * ratio, to = from + ratio;
    Span span{int(from), int(to), 0, 0};
    span.begin += span.begin < from;
    if (span.begin - from > 1e-3) span.head = span.begin-- - from;
    if (to - span.end > 1e-3) span.tail = to - span.end++;
    return span;
  };
  int count = 1;
  for (int i = 0; i < outputs; ++i) count = std::max(count, span_of(i).end - span_of(i).begin);

  int* first = arena.zeros<int>(padded(outputs));
  double* weights = arena.zeros<double>(std::size_t(padded(outputs)) * count);
  for (int i = 0; i < outputs; ++i) {
    const Span span = span_of(i);
    first[i] = std::min(span.begin, inputs - count);  // taps of weight 0 change no bit of the sum
    double* taps = weights + std::size_t(i) * count + (span.begin - first[i]);
    std::fill_n(taps, span.end - span.begin, unit);
    if (span.head) taps[0] = span.head * unit;
    if (span.tail) taps[span.end - span.begin - 1] = span.tail * unit;
  }
  return {count, first, weights};
}

}  // namespace

Resizer::Resizer(const Image& input, double scale, Arena& arena) : input_(input) {
  const int rows = scaled_length(rows_of(input), scale), cols = scaled_length(cols_of(input), scale);
  const int ring_rows = 4 * kernels_.band_rows;
  constexpr int kLead = 8;  // gradients read the sample before a row
  output_ = {arena.zeros<double>(kLead + std::size_t(ring_rows) * 3 * padded(cols)) + kLead, rows, cols, ring_rows - 1};
  vertical_ = area_taps(rows_of(input), rows, arena);
  horizontal_ = area_taps(cols_of(input), cols, arena);
  scratch_ = arena.take<double>(std::size_t(padded(cols_of(input))) * kernels_.band_rows);
  input_rows_ = arena.take<const void*>(std::size_t(kernels_.band_rows) * vertical_.count);
}

bool Resizer::advance(int input_rows) {
  const int end = std::min(rows_done_ + kernels_.band_rows, output_.rows);
  if (end == rows_done_ || vertical_.first[end - 1] + vertical_.count > input_rows) return false;
  if (const auto* bytes = std::get_if<Planes<std::uint8_t>>(&input_)) {
    run(*bytes, kernels_.from_bytes);
  } else {
    run(std::get<Planes<double>>(input_), kernels_.from_doubles);
  }
  rows_done_ = end;
  return true;
}

template <class Sample>
void Resizer::run(const Planes<Sample>& input, void (*kernel)(const Band<Sample>&)) {
  const auto inputs = static_cast<const Sample**>(input_rows_);
  const int count = vertical_.count;
  double* outputs[kMostBandRows];
  for (int colour = 0; colour < 3; ++colour) {
    for (int i = 0; i < kernels_.band_rows; ++i) {
      outputs[i] = output_.row(rows_done_ + i, colour);
      for (int k = 0; k < count; ++k) inputs[i * count + k] = input.row(vertical_.first[rows_done_ + i] + k, colour);
    }
    kernel({inputs, vertical_.weights + std::size_t(rows_done_) * count, count, input.cols, horizontal_, outputs,
            output_.cols, scratch_});
  }
}

}  // namespace levan
