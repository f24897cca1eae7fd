// Runs mixtures of stars over one shared pyramid of an image.
#pragma once
#include "detect/query.hpp"
#include "runtime/parallel.hpp"

namespace levan {

// One chain of the pyramid, and what a query needs of it.
struct Chain {
  PyramidShape shape;
  int index;
  std::vector<Level> levels;
  std::vector<bool> is_needed;
  std::vector<double> cells;                          // pixels to a root cell on each level
  std::vector<std::vector<std::vector<Rect>>> areas;  // (mixture, level, star): where to put the root; often empty
};

// Never changes once built, so any number of threads may scan with it.
class Scanner {
 public:
  Scanner(std::vector<Mixture> mixtures, int cell_size);
  Scanner(const Scanner&) = delete;
  virtual ~Scanner() = default;

  // The result does not depend on `threads`.
  std::vector<Placement> scan(const Image& image, int interval, const Query& query, int threads,
                              const Checkpoint& interrupt) const;

  int most_parts() const { return most_parts_; }

 protected:
  // The answers to the query and some of their rivals, in lists whose order does not matter.
  virtual std::vector<std::vector<Placement>> search(const Image& image, int interval, const Query& query, int threads,
                                                     const Checkpoint& interrupt) const = 0;

  Chain plan(const Image& image, int interval, int index, const Query& query) const;

  // Gives the needed levels room for their features, unless they have it, and then the features.
  static void make_room(Chain& chain, Arena& arena);
  static void compute(const Image& image, Chain& chain, Arena& arena);

  // `hit.star` counts from the mixture's first.
  Placement make_placement(const Chain& chain, int mixture, const Hit& hit, const Shifts& shifts) const;
  void copy_features(const Chain& chain, Placement& placement) const;

  const std::vector<Mixture> mixtures_;
  bool reads_part_levels_ = false;  // even for stars with no parts

 private:
  int cell_size_;
  int most_parts_ = 0;
  bool extra_octave_ = false;
};

}  // namespace levan
