// Which placements a scan reports, whatever its features and its way of scoring. Detections, hard negatives and latent
// positives differ only in their query.
#pragma once
#include <cstdint>
#include <vector>

#include "detect/boxes.hpp"
#include "detect/deformation.hpp"

namespace levan {

// What is asked of one model.
struct Bounds {
  float threshold;            // scores must lie strictly above it
  float target;               // a cascade may pass over objects that cannot end with a score above it
  double min_size, max_size;  // of a window's longer side
};

struct Query {
  std::vector<Bounds> bounds;  // for each model
  std::size_t limit;           // on the number of each model's placements; the best stay

  // Without `latent`: the best component at each position, unless its window overlaps one of `boxes` by over `overlap`.
  // With it there is one box: for each component, the best window that overlaps the box by `overlap` or more.
  bool latent;
  std::vector<Box> boxes;
  double overlap;  // intersection over union
  Box frame;       // windows are cut to this before their overlap is measured

  bool with_features;
};

struct Placement {
  float score;
  int model, component;
  int octave, step, y, x;  // the root's level, and its top left cell there
  double cell;             // pixels to a root cell
  Box window;
  Shifts shifts;
  std::vector<std::uint8_t> features;  // if the query asks for them
};

// Whether any of this model's windows of this size could answer the query.
bool may_answer(const Query& query, int model, double width, double height);

// Whether the query's boxes allow this window.
bool allows(const Query& query, const Box& window);

// Keeps the winner of each position, or of each component if the query is latent, and of those the best of each model
// up to the limit. Sorts them best first. Selecting from parts and then from their union gives the same answer.
void select(const Query& query, std::vector<Placement>& placements);

// Collects placements in memory that the query's limit bounds, however many are offered.
class Selection {
 public:
  explicit Selection(const Query& query) : query_(query) {}

  void add(Placement placement);
  // What select would keep of all that were added, and perhaps more, in any order.
  std::vector<Placement> take() { return std::move(placements_); }

 private:
  static constexpr std::size_t kLeastRoom = 4096;
  const Query& query_;
  std::vector<Placement> placements_;
  std::size_t room_ = kLeastRoom;
};

}  // namespace levan
