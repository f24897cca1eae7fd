// Shrinks an image a band of rows at a time, so that the rows are still in cache when the next stage reads them.
#pragma once
#include <cmath>
#include <vector>

#include "features/image.hpp"
#include "features/resize_kernels.hpp"

namespace levan {

inline int scaled_length(int length, double scale) { return int(std::round(length * scale)); }

class Resizer {
 public:
  // `scale` is at most 1 and leaves at least one pixel. `input` may be the output of a Resizer when scale is 1/2.
  Resizer(const Image& input, double scale, Arena& arena);

  // Makes the next band if the first `input_rows` rows of the input suffice for it, and says whether it did.
  bool advance(int input_rows);

  // A ring of the latest four bands.
  const Planes<double>& output() const { return output_; }
  int rows_done() const { return rows_done_; }

 private:
  template <class Sample>
  void run(const Planes<Sample>& input, void (*kernel)(const Band<Sample>&));

  const ResizeKernels& kernels_ = resize_kernels();
  Image input_;
  Planes<double> output_;
  Taps vertical_, horizontal_;
  double* scratch_;
  void* input_rows_;
  int rows_done_ = 0;
};

}  // namespace levan
