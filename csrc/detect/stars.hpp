// Exact scores of stars at every position of a chain.
#pragma once
#include <vector>

#include "detect/bank.hpp"
#include "detect/mixture.hpp"

namespace levan {

// Some stars of one mixture, few enough that their spectra and responses stay in cache.
class StarGroup {
 public:
  // The scores and part responses with roots on one level.
  struct Scores {
    std::vector<ScoreMap> stars;  // by the root's top left cell; no data for a star that was left out
    Responses parts;
  };

  // Takes as many stars from `first` on as suit one group. The mixture must outlive it.
  StarGroup(const Mixture& mixture, int first, Arena& arena);

  int first() const { return first_; }
  int size() const { return int(first_parts_.size()); }

  // Scores the mixture's star s with its root in areas[l][s] of levels[l]; parts lie on the level before.
  std::vector<Scores> score(const std::vector<Level>& levels, const std::vector<std::vector<Rect>>& areas,
                            const Tiles& tiles, Arena& arena) const;

  // `star` counts from the group's first.
  void place_parts(const Scores& scores, int star, int y, int x, Shift* shifts) const;

 private:
  struct RootBlock {
    int star, top, left;
  };

  const Mixture* mixture_;
  int first_;
  std::vector<int> first_parts_;
  std::vector<RootBlock> root_blocks_;
  FilterBank roots_, parts_;
  Springs springs_;
};

}  // namespace levan
