#include "detect/postprocess.hpp"

#include <cmath>
#include <limits>
#include <numeric>

#include "detect/nms.hpp"

namespace levan {
namespace {

using Detections = std::vector<Detection>;

bool is_better(const Detection& a, const Detection& b) {
  return a.score != b.score ? a.score > b.score : a.row < b.row;
}

// What a box may share with a better one: this much of its own area, and this intersection over union.
struct Overlaps {
  double covered, iou;
};

class Steps {
 public:
  Steps(const std::vector<Window>& windows, const PostProcessing& settings) : windows_(windows), settings_(settings) {}

  // Cuts the boxes to the frame, and drops those of which nothing is left.
  void clip(Detections& found) const {
    for (Detection& each : found) each.box = each.box.within(settings_.frame);
    const auto is_empty = [](const Detection& each) { return !(each.box.area() > 0); };
    found.erase(std::remove_if(found.begin(), found.end(), is_empty), found.end());
  }

  void predict(Detections& found) const {
    if (!settings_.predict_boxes) return;
    RegressionInputs inputs;
    for (Detection& each : found) each.box = predicted_box(windows_[each.row], each.box, inputs);
    clip(found);
  }

  void suppress(Detections& found, Overlaps most) const {
    Detections kept;
    for (const int index : nms(boxes(found), models(found), most.covered, most.iou)) kept.push_back(found[index]);
    found = std::move(kept);
  }

  // Suppresses, and lets the windows move and raise the better ones that stay.
  void vote(Detections& found, Overlaps most) const {
    std::vector<Box> voters = boxes(found);
    std::vector<int> groups = models(found);
    const std::vector<int> kept = nms(voters, groups, most.covered, most.iou);

    std::vector<float> scores;
    for (const Detection& each : found) {
      if (each.score > kVoterScore) scores.push_back(each.score);
    }
    voters.resize(scores.size()), groups.resize(scores.size());
    const std::vector<int> winners(kept.begin(), std::lower_bound(kept.begin(), kept.end(), int(scores.size())));
    const std::vector<Tally> tallies =
        tally_votes(voters, groups, scores.data(), winners, kVoterOverlap, kVoteTemperature);

    Detections voted;
    for (const int index : kept) voted.push_back(found[index]);
    for (std::size_t i = 0; i < tallies.size(); ++i) add_votes(voted[i], tallies[i]);
    std::sort(voted.begin(), voted.end(), is_better);
    found = std::move(voted);
  }

 private:
  static Box predicted_box(const Window& window, const Box& clipped, RegressionInputs& inputs) {
    const double width = window.root.x2 - window.root.x1, height = window.root.y2 - window.root.y1;
    const Box& offsets = window.offsets;
    const Box box = {clipped.x1 + offsets.x1 * width, clipped.y1 + offsets.y1 * height, clipped.x2 + offsets.x2 * width,
                     clipped.y2 + offsets.y2 * height};
    if (window.layout->regression.empty()) return box;
    regression_inputs(window, clipped, inputs);
    const auto shift = [&](int edge) {
      const double* weights = &window.layout->regression[edge * inputs.values.size()];
      return std::inner_product(inputs.values.begin(), inputs.values.end(), weights, 0.0);
    };
    return {box.x1 + shift(0) * inputs.width, box.y1 + shift(1) * inputs.height, box.x2 + shift(2) * inputs.width,
            box.y2 + shift(3) * inputs.height};
  }

  void add_votes(Detection& winner, const Tally& tally) const {
    const double scale = kVoterInterval / settings_.interval, weight = 1 + scale * tally.weight;
    winner.score = float(winner.score + kVoteTemperature * std::log(weight));
    if (!settings_.predict_boxes) return;
    const auto mean = [&](double own, double votes) { return (own + scale * votes) / weight; };
    const Box box = winner.box, sum = tally.sum;
    winner.box = {mean(box.x1, sum.x1), mean(box.y1, sum.y1), mean(box.x2, sum.x2), mean(box.y2, sum.y2)};
  }

  static std::vector<Box> boxes(const Detections& found) {
    std::vector<Box> all;
    for (const Detection& each : found) all.push_back(each.box);
    return all;
  }

  std::vector<int> models(const Detections& found) const {
    std::vector<int> all;
    for (const Detection& each : found) all.push_back(windows_[each.row].layout->model);
    return all;
  }

  const std::vector<Window>& windows_;
  const PostProcessing& settings_;
};

}  // namespace

Box Window::part(int index) const {
  const Box& rest = layout->parts[index];
  const double dx = shifts[2 * index] / 2.0, dy = shifts[2 * index + 1] / 2.0;
  return {(rest.x1 - dx) * cell + root.x1, (rest.y1 - dy) * cell + root.y1, (rest.x2 - dx) * cell + root.x1,
          (rest.y2 - dy) * cell + root.y1};
}

void regression_inputs(const Window& window, const Box& clipped, RegressionInputs& inputs) {
  // The reference measures from the first pixel to the last, so a box of one pixel has no length.
  const auto span = [](double length) { return length - 1 == 0 ? 1 : length - 1; };
  inputs.width = span(clipped.x2 - clipped.x1), inputs.height = span(clipped.y2 - clipped.y1);
  inputs.values.clear();
  const auto add_centre = [&](const Box& box) {
    inputs.values.push_back(((box.x1 - clipped.x1) + (box.x2 - clipped.x2)) / (2 * inputs.width));
    inputs.values.push_back(((box.y1 - clipped.y1) + (box.y2 - clipped.y2)) / (2 * inputs.height));
  };
  add_centre(window.root);
  for (int index = 0; index < int(window.layout->parts.size()); ++index) add_centre(window.part(index));
  inputs.values.push_back(1);
}

std::vector<Detection> postprocess(const std::vector<Window>& windows, const PostProcessing& settings) {
  Detections plain, voting, nesting;
  for (int row = 0; row < int(windows.size()); ++row) {
    const Window& window = windows[row];
    Detections& kind = !(window.layout->votes && settings.overlap) ? plain : window.layout->nests ? nesting : voting;
    kind.push_back({row, window.score, window.root});
  }
  const Steps steps(windows, settings);
  steps.clip(plain);
  if (settings.overlap) steps.suppress(plain, {*settings.overlap, 1});
  steps.predict(plain);
  if (!settings.overlap) return plain;
  const double overlap = *settings.overlap;
  steps.suppress(plain, {overlap, 1});

  Detections all = std::move(plain);
  const auto add_voted = [&](Detections& found, double max_covered) {
    // A box around a better one goes too, at the intersection over union that two equal boxes have at this overlap.
    const Overlaps most{max_covered, overlap / (2 - overlap)};
    steps.clip(found);
    steps.predict(found);
    steps.vote(found, most);
    // Voting moved the boxes. One that now merely lies around a better one is as a rule another object, and stays.
    steps.suppress(found, std::isinf(max_covered) ? most : Overlaps{overlap, 1});
    const auto added = all.insert(all.end(), found.begin(), found.end());
    std::inplace_merge(all.begin(), added, all.end(), is_better);
  };
  add_voted(voting, overlap);
  add_voted(nesting, std::numeric_limits<double>::infinity());
  return all;
}

}  // namespace levan
