// What both ways of scoring HOG models share: one pyramid of the image, and the levels that a query needs of it.
#pragma once
#include "detect/model.hpp"
#include "detect/query.hpp"
#include "runtime/parallel.hpp"

namespace levan {

// The features of a placement are the HOG under the root and then each part, times this, in bytes.
constexpr int kFeatureScale = 255;

// One chain of the pyramid, and what a query needs of it.
struct Chain {
  PyramidShape shape;
  int step;  // within each octave
  std::vector<Level> levels;
  std::vector<bool> is_needed;
  std::vector<double> cells;             // pixels to a root cell on each level
  std::vector<std::vector<Rect>> areas;  // (level, component of any model): where to put the root; often empty
};

// A component's score with its root's top left corner on cell (y, x) of a level.
struct Hit {
  float score;
  int level, component, y, x;
};

// Never changes once built, so any number of threads may scan with it.
class Scanner {
 public:
  Scanner(std::vector<Model> models, int cell_size);
  Scanner(const Scanner&) = delete;
  virtual ~Scanner() = default;

  // A model's placements depend neither on `threads` nor on the other models.
  std::vector<Placement> scan(const Image& image, int interval, const Query& query, int threads,
                              const Checkpoint& interrupt) const;

  std::size_t model_count() const { return models_.size(); }
  int most_parts() const { return most_parts_; }

 protected:
  // The answers to the query and some of their rivals, in lists whose order does not matter.
  virtual std::vector<std::vector<Placement>> search(const Image& image, int interval, const Query& query, int threads,
                                                     const Checkpoint& interrupt) const = 0;

  Chain plan(const Image& image, int interval, int step, const Query& query) const;

  // Gives the needed levels their exact features.
  static void compute(const Image& image, Chain& chain, Arena& arena);

  Placement make_placement(const Chain& chain, int model, const Hit& hit, const Shifts& shifts) const;
  // Writes the features of cell (y, x), which lies inside the level.
  using ReadCell = std::function<void(int level, int y, int x, float* cell)>;
  // Those of a mirror component are mirrored back.
  void copy_features(const Chain& chain, Placement& placement, const ReadCell& read_cell) const;

  const std::vector<Model> models_;
  std::vector<int> first_components_{0};  // of each model, counted through all; the last is their number
  bool reads_part_levels_ = false;        // even for components with no parts

 private:
  int cell_size_;
  int most_parts_ = 0;
  bool extra_octave_ = false;
};

}  // namespace levan
