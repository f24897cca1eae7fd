#include "detect/query.hpp"

#include <tuple>

namespace levan {
namespace {

// The most that a window of this size can overlap a box. At the frame's edge the window may be cut to fit.
double best_overlap(const Box& frame, const Box& box, double width, double height) {
  const double box_width = box.x2 - box.x1, box_height = box.y2 - box.y1;
  const double least_cut_width = std::min(box.x2 - frame.x1, frame.x2 - box.x1);
  const double least_cut_height = std::min(box.y2 - frame.y1, frame.y2 - box.y1);
  width = std::min(width, std::max(box_width, least_cut_width));
  height = std::min(height, std::max(box_height, least_cut_height));
  return intersection_over_union({0, 0, width, height}, {0, 0, box_width, box_height});
}

// Best first, with ties in the reference's order.
bool ranks_before(const Placement* a, const Placement* b) {
  if (a->score != b->score) return a->score > b->score;
  const auto place = [](const Placement* p) {
    return std::tie(p->model, p->octave, p->step, p->x, p->y, p->component);
  };
  return place(a) < place(b);
}

}  // namespace

bool may_answer(const Query& query, int model, double width, double height) {
  const Bounds& bounds = query.bounds[model];
  const double size = std::max(width, height);
  if (size < bounds.min_size || size > bounds.max_size) return false;
  return !query.latent || best_overlap(query.frame, query.boxes[0], width, height) >= query.overlap - 1e-9;
}

bool allows(const Query& query, const Box& window) {
  const auto overlap = [&](const Box& box) { return intersection_over_union(window.within(query.frame), box); };
  if (query.latent) return overlap(query.boxes[0]) >= query.overlap;
  return std::none_of(query.boxes.begin(), query.boxes.end(),
                      [&](const Box& box) { return overlap(box) > query.overlap; });
}

void select(const Query& query, std::vector<Placement>& placements) {
  std::vector<Placement*> order;
  order.reserve(placements.size());
  for (Placement& placement : placements) order.push_back(&placement);

  // Placements with the same contest compete, and only the best stays.
  const auto contest = [&](const Placement* p) {
    return query.latent ? std::tuple(p->model, p->component, 0, 0, 0)
                        : std::tuple(p->model, p->octave, p->step, p->x, p->y);
  };
  std::sort(order.begin(), order.end(),
            [&](auto a, auto b) { return contest(a) != contest(b) ? contest(a) < contest(b) : ranks_before(a, b); });
  order.erase(std::unique(order.begin(), order.end(), [&](auto a, auto b) { return contest(a) == contest(b); }),
              order.end());

  std::sort(order.begin(), order.end(), ranks_before);
  std::vector<std::size_t> counts(query.bounds.size());
  std::vector<Placement> selected;
  selected.reserve(order.size());
  for (Placement* placement : order) {
    if (counts[placement->model]++ < query.limit) selected.push_back(std::move(*placement));
  }
  placements = std::move(selected);
}

void Selection::add(Placement placement) {
  placements_.push_back(std::move(placement));
  if (placements_.size() < room_ || (!query_.latent && placements_.size() <= query_.limit)) return;
  select(query_, placements_);
  room_ = std::max(2 * placements_.size(), kLeastRoom);
}

}  // namespace levan
