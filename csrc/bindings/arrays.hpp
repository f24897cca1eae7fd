// NumPy arrays as the kernels' types. Python validates users' input; the checks here only keep memory safe.
#pragma once
#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <chrono>
#include <string>

#include "features/hog.hpp"
#include "runtime/parallel.hpp"

namespace levan {

namespace py = pybind11;

template <class T>
using Array = py::array_t<T, py::array::c_style | py::array::forcecast>;

inline void require(bool condition, const std::string& message) {
  if (!condition) throw py::value_error(message);
}

// A size of -1 matches any.
inline void require_shape(const py::array& array, const char* name, std::initializer_list<py::ssize_t> shape) {
  bool matches = array.ndim() == py::ssize_t(shape.size());
  for (py::ssize_t i = 0; matches && i < array.ndim(); ++i) {
    matches = shape.begin()[i] < 0 ? array.shape(i) < (1 << 28) : array.shape(i) == shape.begin()[i];
  }
  if (!matches) throw py::value_error(name + (" cannot have shape " + std::string(py::str(array.attr("shape")))));
}

// The maps of a (maps, rows, cols, 32) array, which kernels only read.
inline std::vector<FeatureMap> as_maps(const Array<float>& array, const char* name) {
  require_shape(array, name, {-1, -1, -1, kChannels});
  require(array.shape(1) && array.shape(2), name + std::string(" must have at least one cell"));
  std::vector<FeatureMap> maps;
  for (py::ssize_t i = 0; i < array.shape(0); ++i) {
    maps.push_back({const_cast<float*>(array.data(i)), int(array.shape(1)), int(array.shape(2))});
  }
  return maps;
}

inline FeatureMap as_map(const Array<float>& array, const char* name) {
  require_shape(array, name, {-1, -1, kChannels});
  return {const_cast<float*>(array.data()), int(array.shape(0)), int(array.shape(1))};
}

// A contiguous (rows, cols, 3) array of uint8 or float64, which can be read without the GIL.
class Pixels {
 public:
  explicit Pixels(const py::array& array)
      : data_(array.data()), is_bytes_(array.dtype().equal(py::dtype::of<std::uint8_t>())) {
    require_shape(array, "image", {-1, -1, 3});
    require(array.size() && array.flags() & py::array::c_style &&
                (is_bytes_ || array.dtype().equal(py::dtype::of<double>())),
            "image must be a contiguous, non-empty array of uint8 or float64");
    rows = int(array.shape(0)), cols = int(array.shape(1));
  }

  Image planes(Arena& arena) const {
    return is_bytes_ ? split_planes(static_cast<const std::uint8_t*>(data_), rows, cols, arena)
                     : split_planes(static_cast<const double*>(data_), rows, cols, arena);
  }

  int rows, cols;

 private:
  const void* data_;
  bool is_bytes_;
};

// Lets Ctrl-C through while the GIL is released, without taking the GIL more than ten times a second.
inline Checkpoint python_signals() {
  using Clock = std::chrono::steady_clock;
  return [last = Clock::now()]() mutable {
    if (Clock::now() - last < std::chrono::milliseconds(100)) return;
    last = Clock::now();
    py::gil_scoped_acquire locked;
    if (PyErr_CheckSignals()) throw py::error_already_set();
  };
}

void bind_features(py::module_& module);
void bind_placements(py::module_& module);
void bind_detect(py::module_& module);
void bind_windows(py::module_& module);
void bind_codebook(py::module_& module);

}  // namespace levan
