// The exact scan: every window gets the score that voc-release5 gives it.
//
// Filters are correlated with tiles of the pyramid in the frequency domain (Dubout & Fleuret, 2012), in 16-bit
// integers. Windows that come within the rounding error of answering the query are then scored again directly, in
// float32.
#pragma once
#include "detect/fft/group.hpp"
#include "detect/scanner.hpp"

namespace levan {

class FftScanner : public Scanner {
 public:
  FftScanner(std::vector<Model> models, int cell_size);

 private:
  struct Group {
    ComponentGroup components;
    int model;
  };
  std::vector<std::vector<Placement>> search(const Image& image, int interval, const Query& query, int threads,
                                             const Checkpoint& interrupt) const override;
  // `section` holds, for each level, the root positions to search.
  void search_section(const Chain& chain, const std::vector<Rect>& section, const Query& query,
                      const Checkpoint& checkpoint, Arena& arena, Selection& selection) const;

  Arena spectra_;
  std::vector<Group> groups_;
  int reach_ = 0;  // how many cells from a root's position, or from twice that, any response is read
};

}  // namespace levan
