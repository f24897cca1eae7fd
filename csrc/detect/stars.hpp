// Scores of stars: rough ones at every position of a chain, and exact ones where those leave a chance.
#pragma once
#include <vector>

#include "detect/bank.hpp"
#include "detect/direct.hpp"
#include "detect/mixture.hpp"

namespace levan {

// Some stars of one mixture, few enough that their spectra and responses stay in cache.
class StarGroup {
 public:
  using Number = std::int16_t;

  // The rough scores and part responses with roots on one level.
  struct Scores {
    std::vector<ScoreMap> stars;  // by the root's top left cell; no data for a star that was left out
    Responses parts;
  };

  // Takes as many stars from `first` on as suit one group. The mixture must outlive it.
  StarGroup(const Mixture& mixture, int first, Arena& arena);

  int first() const { return first_; }
  int size() const { return int(first_parts_.size()); }
  // A bound on the error of a rough score.
  float doubt() const { return doubt_; }

  // Scores the mixture's star s with its root in areas[l][s] of levels[l]; parts lie on the level before.
  std::vector<Scores> score(const std::vector<Level>& levels, const std::vector<std::vector<Rect>>& areas,
                            const Tiles<Number>& tiles, Arena& arena) const;

  // The exact score of a window whose rough score is finite, and the shifts of its parts. Ties go left, then up.
  // `star` counts from the group's first, and `level[-1]` holds the parts.
  float rescore(const Level* level, const Scores& scores, int star, int y, int x, Shift* shifts) const;

 private:
  struct RootBlock {
    int star, top, left;
  };

  const Mixture* mixture_;
  int first_;
  std::vector<int> first_parts_;
  std::vector<RootBlock> root_blocks_;
  FilterBank<Number> roots_, parts_;
  std::vector<DirectFilter> direct_roots_, direct_parts_;
  float doubt_ = 0;
  Springs springs_;
};

}  // namespace levan
