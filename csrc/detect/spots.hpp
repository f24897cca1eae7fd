// The full score of one star at a few neighbouring positions, in bytes.
#pragma once
#include "detect/bytes.hpp"
#include "detect/mixture.hpp"

namespace levan {

// A root level and the level of its parts.
struct BytePair {
  const ByteMap &roots, &parts;
  Rect part_positions;
};

class ByteStar {
 public:
  // Scores less the bias, and what is needed to place the parts. One serves any number of calls.
  struct Spot {
    Rect area;
    float scores[kSpotRows * kSpotCols];
    std::vector<float> responses;  // (part, x, y)
    std::vector<std::uint8_t> spare;

    float at(int y, int x) const { return scores[(y - area.top) * kSpotCols + x - area.left]; }
  };

  // Parts move at most one cell from their best place, or wherever they can afford to.
  enum Freedom { kShortMoves, kAllMoves };

  ByteStar(const Star& star, Arena& arena);

  // `area` has at most kSpotRows by kSpotCols root positions.
  void score(const BytePair& levels, Rect area, Freedom freedom, Spot& spot) const;

  // For a spot that was scored with all moves.
  Shifts place_parts(const Spot& spot, int y, int x) const;

 private:
  struct BytePart {
    ByteFilter filter;
    int rest_y, rest_x;
    Moves down[2], across[2];  // by freedom
  };
  static Moves affordable_moves(float quadratic, float linear, float budget, int most, float unit);

  ByteFilter root_;
  std::vector<BytePart> parts_;
};

}  // namespace levan
