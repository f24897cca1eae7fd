#include "solve/spaces.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "solve/vectors.hpp"

namespace levan {
namespace {

double add_squares(double sum, const float* values, std::size_t size) {
  for (std::size_t j = 0; j < size; ++j) sum += double(values[j]) * values[j];
  return sum;
}

class BlockSpace : public Space {
 public:
  explicit BlockSpace(const std::vector<Block>& blocks) {
    weights_.reserve(blocks.size());
    for (const Block& block : blocks) {
      Weights& weights = weights_.emplace_back(Weights{block, std::vector<float>(block.n_extras)});
      std::fill_n(block.weights, block.n_codes, 0.f);
      for (std::size_t j = 0; j < block.n_extras; ++j) weights.extras()[j] = std::max(0.f, block.lower[j]);
      for (std::size_t row = 0; row < block.n_examples; ++row) {
        examples_.push_back({&weights, block.codes + row * block.n_codes, block.extras + row * block.n_extras});
      }
      width = std::max(width, block.n_codes + block.n_extras);
    }
    size = examples_.size();
  }

  float score(std::size_t i, std::size_t next) override {
    const Example& example = examples_[i];
    const Block& block = example.weights->block;
    kernels_.prefetch(examples_[next].extras);
    return kCodeScale * kernels_.dot_codes(block.weights, example.codes, examples_[next].codes, block.n_codes) +
           kernels_.dot_floats(example.weights->extras(), example.extras, nullptr, block.n_extras);
  }

  void expect(std::size_t i) const override { kernels_.prefetch(&examples_[i]); }

  void add(std::size_t i, float step) override {
    const Example& example = examples_[i];
    Weights& weights = *example.weights;
    const Block& block = weights.block;
    kernels_.add_codes(step * kCodeScale, example.codes, block.weights, block.n_codes);
    kernels_.add_bounded(step, example.extras, block.lower, weights.sums.data(), weights.extras(), block.n_extras);
  }

  double product(std::size_t i, std::size_t j) override {
    const Example &a = examples_[i], &b = examples_[j];
    if (a.weights != b.weights) return 0;
    const Block& block = a.weights->block;
    return double(kCodeScale) * kCodeScale * kernels_.dot_two_codes(a.codes, b.codes, block.n_codes) +
           kernels_.dot_floats(a.extras, b.extras, nullptr, block.n_extras);
  }

  double square_norm() const override {
    double sum = 0;
    for (const Weights& each : weights_) {
      sum = add_squares(sum, each.block.weights, each.block.n_codes + each.block.n_extras);
    }
    return sum;
  }

 private:
  static constexpr float kCodeScale = 1.f / 255;

  // One block's weights, and the sums from which those of its extras are clipped.
  struct Weights {
    Block block;
    std::vector<float> sums;
    float* extras() const { return block.weights + block.n_codes; }
  };
  struct Example {
    Weights* weights;
    const std::uint8_t* codes;
    const float* extras;
  };

  const VectorKernels& kernels_ = vector_kernels();
  std::vector<Weights> weights_;
  std::vector<Example> examples_;
};

// Descriptors lie far from the origin, so most of a plain step goes along their mean, where the next step undoes it.
// Here w = v + shift * u, for the mean's direction u, and a step moves w along u by only a small share of what it moves
// v. Steps grow by |x|^2 / |x - mean|^2. Shrinking the shift after each sweep is the method of multipliers for w = v,
// so the optimum is unchanged.
class RowSpace : public Space {
 public:
  explicit RowSpace(const Rows& rows)
      : rows_(rows), sums_(rows.weights), mean_(rows.n_features + 1), along_(rows.values.size(), NAN) {
    size = rows.values.size();
    const std::size_t entries = std::accumulate(rows.lengths.begin(), rows.lengths.end(), std::size_t(0));
    width = rows.kind == Rows::kSparse && size ? entries / size : rows.n_features;
    std::fill_n(sums_, mean_.size(), 0.f);
    const std::size_t stride = size / kSample + 1;
    for (std::size_t i = 0; i < size; i += stride) add_to(mean_.data(), i, 1);
    const double length = std::sqrt(add_squares(0, mean_.data(), mean_.size()));
    for (float& value : mean_) value = length > 0 ? float(value / length) : 0;
    double whole = 0, along = 0;
    for (std::size_t i = 0; i < size; i += stride) whole += square(i), along += std::pow(dot(mean_.data(), i, i), 2);
    if (along > 0) held_ = 1 - std::clamp(kShare * (whole - along) / along, kLeastShare, 1.0);
  }

  float score(std::size_t i, std::size_t next) override {
    if (is_zero_) return 0;
    const float plain = dot(sums_, i, next);
    return float(plain + shift_ * along(i));
  }

  void expect(std::size_t i) const override { kernels_.prefetch(&rows_.values[i]), kernels_.prefetch(&along_[i]); }

  void add(std::size_t i, float step) override {
    add_to(sums_, i, step);
    shift_ -= held_ * step * along(i);
    is_zero_ = false;
  }

  // Rows share no slacks, so the two are one.
  double product(std::size_t i, std::size_t) override { return square(i) - held_ * along(i) * along(i); }

  double square_norm() const override {
    double sum = 0;
    for (std::size_t j = 0; j < mean_.size(); ++j) sum += std::pow(sums_[j] + shift_ * mean_[j], 2);
    return sum;
  }

  double lag() const override { return shift_ * shift_ / 2; }
  void catch_up() override { shift_ *= held_; }
  void hurry() override { held_ = std::max(0.0, 1 - 4 * (1 - held_)); }

  void finish() override {
    for (std::size_t j = 0; j < mean_.size(); ++j) sums_[j] = float(sums_[j] + shift_ * mean_[j]);
  }

 private:
  static constexpr std::size_t kSample = 256;  // rows that the mean is taken from
  static constexpr double kShare = 0.05;       // of a row's remaining square, what its part along u counts for
  static constexpr double kLeastShare = 1e-4;  // well above the rounding of a square

  const std::uint8_t* bytes(std::size_t i) const { return static_cast<const std::uint8_t*>(rows_.values[i]); }
  const float* floats(std::size_t i) const { return static_cast<const float*>(rows_.values[i]); }

  double along(std::size_t i) {
    if (std::isnan(along_[i])) along_[i] = dot(mean_.data(), i, i);
    return along_[i];
  }

  float dot(const float* weights, std::size_t i, std::size_t next) const {
    const std::size_t n = rows_.n_features;
    float sum = weights[n] * rows_.bias;
    if (rows_.kind == Rows::kBytes) return sum + kernels_.dot_codes(weights, bytes(i), bytes(next), n);
    if (rows_.kind == Rows::kFloats) return sum + kernels_.dot_floats(weights, floats(i), floats(next), n);
    for (std::size_t k = 0; k < rows_.lengths[i]; ++k) sum += weights[rows_.columns[i][k]] * floats(i)[k];
    return sum;
  }

  void add_to(float* weights, std::size_t i, float step) const {
    const std::size_t n = rows_.n_features;
    weights[n] += step * rows_.bias;
    if (rows_.kind == Rows::kBytes) return kernels_.add_codes(step, bytes(i), weights, n);
    if (rows_.kind == Rows::kFloats) return kernels_.add_floats(step, floats(i), weights, n);
    for (std::size_t k = 0; k < rows_.lengths[i]; ++k) weights[rows_.columns[i][k]] += step * floats(i)[k];
  }

  double square(std::size_t i) const {
    const std::size_t n = rows_.kind == Rows::kSparse ? rows_.lengths[i] : rows_.n_features;
    return double(rows_.bias) * rows_.bias + (rows_.kind == Rows::kBytes
                                                  ? kernels_.dot_two_codes(bytes(i), bytes(i), n)
                                                  : kernels_.dot_floats(floats(i), floats(i), nullptr, n));
  }

  const VectorKernels& kernels_ = vector_kernels();
  const Rows& rows_;
  float* sums_;
  std::vector<float> mean_, along_;  // u, and u . x of each row once it is known
  double held_ = 0;                  // the share of a step along u that w does not take
  double shift_ = 0;
  bool is_zero_ = true;
};

// All scores are kept up to date, so only a step touches the matrix.
class GramSpace : public Space {
 public:
  GramSpace(const float* gram, std::size_t n) : gram_(gram), scores_(n), steps_(n) { size = width = n; }

  float score(std::size_t i, std::size_t) override { return scores_[i]; }
  void add(std::size_t i, float step) override {
    kernels_.add_floats(step, gram_ + i * size, scores_.data(), size);
    steps_[i] += step;
  }
  double product(std::size_t i, std::size_t j) override { return gram_[i * size + j]; }
  double square_norm() const override { return std::inner_product(steps_.begin(), steps_.end(), scores_.begin(), 0.0); }

 private:
  const VectorKernels& kernels_ = vector_kernels();
  const float* gram_;
  std::vector<float> scores_;
  std::vector<double> steps_;
};

}  // namespace

std::unique_ptr<Space> block_space(const std::vector<Block>& blocks) { return std::make_unique<BlockSpace>(blocks); }
std::unique_ptr<Space> row_space(const Rows& rows) { return std::make_unique<RowSpace>(rows); }
std::unique_ptr<Space> gram_space(const float* gram, std::size_t n) { return std::make_unique<GramSpace>(gram, n); }

}  // namespace levan
