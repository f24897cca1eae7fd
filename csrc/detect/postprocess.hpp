// From placements to detections: box prediction and non-maximum suppression (Felzenszwalb et al., 2010, section 7),
// and box voting (Gidaris & Komodakis, 2015).
#pragma once
#include <cstdint>
#include <optional>
#include <vector>

#include "detect/boxes.hpp"

namespace levan {

// Windows above this score vote for a better one whose intersection over union with them is above kVoterOverlap. Its
// score becomes the soft maximum of theirs, with votes weighted as if the pyramid had kVoterInterval levels an octave.
constexpr float kVoterScore = -1;
constexpr double kVoterOverlap = 0.4, kVoteTemperature = 0.15, kVoterInterval = 5;

// What boxes depend on in a component of n parts.
struct ComponentLayout {
  std::vector<Box> parts;          // at rest, in root cells from the root's corner
  std::vector<double> regression;  // 4 rows of 2n + 3 weights, or none
  int model;
  bool votes, nests;
};

// A placed component.
struct Window {
  const ComponentLayout* layout;
  float score;
  double cell;                // pixels to a root cell
  Box root;                   // not clipped
  Box offsets;                // what the component's box filters add to each edge, as fractions of the root
  const std::int8_t* shifts;  // x and y of each part's anchor minus its placement, in half cells

  Box part(int index) const;
};

struct RegressionInputs {
  std::vector<double> values;  // x and y of the centres of the root and each part from that of the box, then 1
  double width, height;        // which the values and the predicted shifts are fractions of
};

void regression_inputs(const Window& window, const Box& clipped, RegressionInputs& inputs);

struct Detection {
  int row;  // among the windows
  float score;
  Box box;
};

struct PostProcessing {
  Box frame;
  std::optional<double> overlap;  // with none, nothing is suppressed and nothing votes
  bool predict_boxes;
  int interval;
};

// The windows come best first, and so do the detections. Each model's boxes compete only with its own.
//
// The order is that of the reference's PASCAL evaluation: clip, suppress, predict, clip, suppress. A voting model
// predicts, suppresses, votes and suppresses again, and needs every window above kVoterScore. If it also nests, a box
// is suppressed only by intersection over union, and so may lie within a better one.
std::vector<Detection> postprocess(const std::vector<Window>& windows, const PostProcessing& settings);

}  // namespace levan
