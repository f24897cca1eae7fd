// The ways in which examples are stored. Each keeps the weights that the solver's steps add up to.
#pragma once
#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

namespace levan {

// The weights start at zero, or at their bounds. v is the sum of all that has been added.
class Space {
 public:
  virtual ~Space() = default;

  // w . x_i. Example `next` is likely to be scored next.
  virtual float score(std::size_t i, std::size_t next) = 0;
  // Example i is likely to be scored soon.
  virtual void expect(std::size_t) const {}
  // v += step * x_i.
  virtual void add(std::size_t i, float step) = 0;
  // What add(j, 1) does to the score of i, bounds aside. Both have been scored before.
  virtual double product(std::size_t i, std::size_t j) = 0;
  // |w|^2.
  virtual double square_norm() const = 0;

  // Where w trails v, |w - v|^2 / 2 is part of the duality gap, and each sweep ends by letting w catch up a little.
  virtual double lag() const { return 0; }
  virtual void catch_up() {}
  // Makes w follow v more closely from now on, which changes the products.
  virtual void hurry() {}
  // Writes the weights out.
  virtual void finish() {}

  std::size_t size = 0;   // examples
  std::size_t width = 0;  // about how many features each has
};

// Examples that have weights of their own. An example's features are its codes / 255, then its extras.
struct Block {
  const std::uint8_t* codes;  // (n_examples, n_codes)
  const float* extras;        // (n_examples, n_extras)
  const float* lower;         // (n_extras) bounds on the weights of the extras
  std::size_t n_examples, n_codes, n_extras;
  float* weights;  // output, (n_codes + n_extras)
};
std::unique_ptr<Space> block_space(const std::vector<Block>& blocks);

// Examples that share one weight vector, each given by its address, so that none is copied.
struct Rows {
  enum Kind { kBytes, kFloats, kSparse } kind;
  std::vector<const void*> values;
  std::vector<const std::int32_t*> columns;  // of a sparse row's floats, with no repeats
  std::vector<std::size_t> lengths;          // of sparse rows
  std::size_t n_features;
  float bias;      // the value of one more feature, which all examples have
  float* weights;  // output, (n_features + 1)
};
std::unique_ptr<Space> row_space(const Rows& rows);  // `rows` must outlive it

// Examples known only by their (n, n) products.
std::unique_ptr<Space> gram_space(const float* gram, std::size_t n);

}  // namespace levan
