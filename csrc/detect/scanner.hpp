// Runs mixtures of stars over one shared pyramid of an image.
#pragma once
#include "detect/query.hpp"
#include "runtime/parallel.hpp"

namespace levan {

// Never changes once built, so any number of threads may scan with it.
class Scanner {
 public:
  Scanner(const std::vector<Mixture>& mixtures, int cell_size);

  // The result does not depend on `threads`.
  std::vector<Placement> scan(const Image& image, int interval, const Query& query, int threads,
                              const Checkpoint& interrupt) const;

  int most_parts() const { return most_parts_; }

 private:
  struct Group {
    StarGroup stars;
    int mixture, first_star;
  };
  std::vector<Placement> scan_chain(const Image& image, PyramidShape shape, int chain, const Query& query,
                                    const Checkpoint& checkpoint) const;

  Arena spectra_;
  std::vector<Group> groups_;
  int cell_size_;
  int most_parts_ = 0;
  bool extra_octave_ = false;
  bool splits_mixture_ = false;
};

}  // namespace levan
