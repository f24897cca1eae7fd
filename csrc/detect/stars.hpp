// Star models prepared for scoring (Felzenszwalb, Girshick, McAllester & Ramanan, 2010).
#pragma once
#include <array>
#include <vector>

#include "detect/bank.hpp"
#include "detect/springs.hpp"
#include "features/pyramid.hpp"

namespace levan {

constexpr int kMaxParts = 32;

struct Part {
  FeatureMap filter;  // at most kBlock cells a side, and of one size throughout a mixture
  int anchor_x, anchor_y;
  Deformation cost;
};

// The filters' data is needed only while a StarGroup is built.
struct Star {
  FeatureMap root;
  std::vector<Part> parts;
  std::array<float, 2> bias;  // in the finest octave of roots, and in the others
  bool is_mirror;
};

// Stars that compete for each position.
struct Mixture {
  std::vector<Star> stars;
  int pad_y, pad_x;
  bool extra_octave;
};

// Some stars of one mixture, few enough that their spectra and responses stay in cache.
class StarGroup {
 public:
  // The scores and part responses with roots on one level.
  struct Scores {
    std::vector<ScoreMap> stars;  // by the root's top left cell; no data for a star that was left out
    Responses parts;
  };

  // Takes as many stars from `first` on as suit one group.
  StarGroup(const Mixture& mixture, int first, Arena& arena);

  const std::vector<Star>& stars() const { return stars_; }
  int first_octave() const { return first_octave_; }

  // Scores star s with its root on levels[l] wherever wanted[l][s]; parts lie on the level before.
  std::vector<Scores> score(const std::vector<Level>& levels, const std::vector<std::vector<bool>>& wanted,
                            const Tiles& tiles, Arena& arena) const;

  void place_parts(const Scores& scores, int star, int y, int x, Shift* shifts) const;

  // The cell of the part level at which a part rests when the root is at cell 0. Both levels lack their outer ring.
  static int resting_cell(int anchor) { return anchor + 1; }

 private:
  struct RootBlock {
    int star, top, left;
  };
  Rect positions(FeatureMap features, int rows, int cols) const;
  Rect root_positions(const Star& star, FeatureMap roots, FeatureMap parts) const;

  std::vector<Star> stars_;
  std::vector<int> first_parts_;
  std::vector<RootBlock> root_blocks_;
  FilterBank roots_, parts_;
  Springs springs_;
  int pad_y_, pad_x_, first_octave_;
  int part_rows_ = kBlock, part_cols_ = kBlock;
  int least_rows_, least_cols_;  // of any filter in the mixture
};

}  // namespace levan
