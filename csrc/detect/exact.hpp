// The scan that scores every window as the reference does.
#pragma once
#include "detect/scanner.hpp"

namespace levan {

class ExactScanner : public Scanner {
 public:
  ExactScanner(std::vector<Mixture> mixtures, int cell_size);

 private:
  struct Group {
    StarGroup stars;
    int mixture;
  };
  std::vector<std::vector<Placement>> search(const Image& image, int interval, const Query& query, int threads,
                                             const Checkpoint& interrupt) const override;
  void search_chain(const Chain& chain, const Query& query, const Checkpoint& checkpoint, Arena& arena,
                    std::vector<Placement>& placements) const;

  Arena spectra_;
  std::vector<Group> groups_;
};

}  // namespace levan
