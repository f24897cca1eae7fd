// Sparse scoring: the full score of one component at a few neighbouring positions, by direct products in bytes.
#pragma once
#include "detect/cascade/bytes.hpp"
#include "detect/model.hpp"

namespace levan {

constexpr int kResponsesSize = (2 * kSparseCols + 2 * kMaxShift) * kResponseStride;

// A root level and the level of its parts.
struct BytePair {
  const ByteMap &roots, &parts;
  Rect part_positions;
};

class SparseScorer {
 public:
  // Scores less the bias, and what is needed to place the parts. One serves any number of calls.
  struct Scores {
    Rect area;
    float values[kSparseRows * kSparseCols];
    float responses[kMaxParts][kResponsesSize];  // each is (x, y)
    std::vector<std::uint8_t> spare;

    float at(int y, int x) const { return values[(y - area.top) * width(area) + x - area.left]; }
  };

  // Parts move at most one cell from their best place, or wherever they can afford to.
  enum MoveRange { kShortMoves, kAllMoves };

  SparseScorer(const Component& component, Arena& arena);

  // `area` has at most kSparseRows by kSparseCols root positions.
  void score(const BytePair& levels, Rect area, MoveRange range, Scores& scores) const;

  // For scores that were taken with all moves.
  Shifts place_parts(const Scores& scores, int y, int x) const;

 private:
  struct BytePart {
    ByteFilter filter;
    int rest_y, rest_x;
    Moves down[2], across[2];  // by range
  };
  static Moves affordable_moves(float quadratic, float linear, float budget, int most, float unit);

  ByteFilter root_;
  std::vector<BytePart> parts_;
};

}  // namespace levan
