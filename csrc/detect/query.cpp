#include "detect/query.hpp"

#include <map>
#include <tuple>

namespace levan {
namespace {

// The most that a window of this size can overlap a box. At the frame's edge the window may be cut to fit.
double best_overlap(const Query& query, const Box& box, double width, double height) {
  const double box_width = box.x2 - box.x1, box_height = box.y2 - box.y1;
  width = std::min(width, std::max(box_width, std::min(box.x2 - query.frame.x1, query.frame.x2 - box.x1)));
  height = std::min(height, std::max(box_height, std::min(box.y2 - query.frame.y1, query.frame.y2 - box.y1)));
  return intersection_over_union({0, 0, width, height}, {0, 0, box_width, box_height});
}

// Calls visit(score, y, x) for the scores above `floor`, which it may raise.
template <class Visit>
void for_scores_above(const ScoreMap& map, const float& floor, Visit visit) {
  const int cols = map.area.right - map.area.left;
  for (int y = map.area.top; y < map.area.bottom; ++y) {
    const float* row = map.data + std::ptrdiff_t(y - map.area.top) * map.stride();
    int above = 0;
    for (int x = 0; x < cols; ++x) above += row[x] > floor;
    for (int x = 0; above && x < cols; ++x) {
      if (row[x] > floor) visit(row[x], y, map.area.left + x);
    }
  }
}

// The first star wins a tie.
bool is_best_star(const std::vector<ScoreMap>& maps, int star, float score, int y, int x) {
  for (int other = 0; other < int(maps.size()); ++other) {
    if (!contains(maps[other].area, y, x)) continue;
    if (other < star ? maps[other].at(y, x) >= score : maps[other].at(y, x) > score) return false;
  }
  return true;
}

}  // namespace

bool may_answer(const Query& query, const Star& star, double cell) {
  const double width = star.root.cols * cell, height = star.root.rows * cell;
  if (std::max(width, height) < query.min_size || std::max(width, height) > query.max_size) return false;
  return !query.latent || std::any_of(query.boxes.begin(), query.boxes.end(), [&](const Box& box) {
    return best_overlap(query, box, width, height) >= query.overlap - 1e-9;
  });
}

bool is_left_out(const Query& query, const Box& window) {
  return std::any_of(query.boxes.begin(), query.boxes.end(), [&](const Box& box) {
    return intersection_over_union(window.within(query.frame), box) > query.overlap;
  });
}

std::vector<Hit> find_hits(const Query& query, const Star* stars, const std::vector<StarGroup::Scores>& levels,
                           const std::vector<double>& cells) {
  std::vector<Hit> hits;
  for (int star = 0; star < int(levels[0].stars.size()); ++star) {
    const auto visit_all = [&](const float& floor, auto visit) {
      for (int level = 0; level < int(levels.size()); ++level) {
        for_scores_above(levels[level].stars[star], floor, [&](float score, int y, int x) {
          visit(Hit{score, level, star, 0, y, x}, window_at(stars[star], cells[level], y, x));
        });
      }
    };
    for (int box = 0; query.latent && box < int(query.boxes.size()); ++box) {
      Hit best{query.threshold, -1, 0, 0, 0, 0};
      visit_all(best.score, [&](const Hit& hit, const Box& window) {
        if (covers(query, window, query.boxes[box])) best = hit;
      });
      best.box = box;
      if (best.level >= 0) hits.push_back(best);
    }
    if (query.latent) continue;
    visit_all(query.threshold, [&](const Hit& hit, const Box& window) {
      if (is_best_star(levels[hit.level].stars, star, hit.score, hit.y, hit.x) && !is_left_out(query, window)) {
        hits.push_back(hit);
      }
    });
  }
  if (hits.size() > query.limit) {
    const auto rank = [](const Hit& hit) { return std::tuple(-hit.score, hit.level, hit.x, hit.y, hit.star, hit.box); };
    std::nth_element(hits.begin(), hits.begin() + query.limit, hits.end(),
                     [&](const Hit& a, const Hit& b) { return rank(a) < rank(b); });
    hits.resize(query.limit);
  }
  return hits;
}

void merge_placements(const Query& query, bool may_share_positions, std::vector<Placement>& placements) {
  std::vector<Placement*> order;
  for (Placement& placement : placements) order.push_back(&placement);
  const auto rank = [](const Placement* p) {
    return std::tuple(-p->score, p->mixture, p->octave, p->chain, p->x, p->y, p->star, p->box);
  };
  if (query.latent || may_share_positions) {
    const auto contest = [&](const Placement* p) {
      return query.latent ? std::tuple(p->mixture, p->star, p->box, 0, 0)
                          : std::tuple(p->mixture, p->octave, p->chain, p->x, p->y);
    };
    std::sort(order.begin(), order.end(),
              [&](auto a, auto b) { return contest(a) != contest(b) ? contest(a) < contest(b) : rank(a) < rank(b); });
    order.erase(std::unique(order.begin(), order.end(), [&](auto a, auto b) { return contest(a) == contest(b); }),
                order.end());
  }
  std::sort(order.begin(), order.end(), [&](auto a, auto b) { return rank(a) < rank(b); });
  std::map<int, std::size_t> counts;
  std::vector<Placement> merged;
  merged.reserve(order.size());
  for (Placement* placement : order) {
    if (counts[placement->mixture]++ < query.limit) merged.push_back(std::move(*placement));
  }
  placements = std::move(merged);
}

}  // namespace levan
