#include "detect/query.hpp"

#include <functional>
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

// The best score of the other stars at this position.
float best_rival(const std::vector<ScoreMap>& maps, int star, int y, int x) {
  float best = kNever;
  for (int other = 0; other < int(maps.size()); ++other) {
    if (other != star && contains(maps[other].area, y, x)) best = std::max(best, maps[other].at(y, x));
  }
  return best;
}

// Drops the hits from `first` on that score below `least`.
void drop_below(float least, std::vector<Hit>& hits, std::size_t first) {
  const auto is_below = [&](const Hit& hit) { return hit.score < least; };
  hits.erase(std::remove_if(hits.begin() + first, hits.end(), is_below), hits.end());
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
                           float doubt, const std::vector<double>& cells) {
  std::vector<Hit> hits;
  std::vector<float> winners;  // at most one score for each position
  for (int star = 0; star < int(levels[0].stars.size()); ++star) {
    const auto visit_all = [&](const float& floor, auto visit) {
      for (int level = 0; level < int(levels.size()); ++level) {
        for_scores_above(levels[level].stars[star], floor, [&](float score, int y, int x) {
          visit(Hit{score, level, star, 0, y, x}, window_at(stars[star], cells[level], y, x));
        });
      }
    };
    for (int box = 0; query.latent && box < int(query.boxes.size()); ++box) {
      const std::size_t first = hits.size();
      float floor = query.threshold - doubt;
      visit_all(floor, [&](Hit hit, const Box& window) {
        if (!covers(query, window, query.boxes[box])) return;
        hit.box = box;
        hits.push_back(hit);
        floor = std::max(floor, hit.score - 2 * doubt);
      });
      drop_below(floor, hits, first);
    }
    if (query.latent) continue;
    visit_all(query.threshold - doubt, [&](const Hit& hit, const Box& window) {
      const float rival = best_rival(levels[hit.level].stars, star, hit.y, hit.x);
      if (hit.score < rival - 2 * doubt || is_left_out(query, window)) return;
      hits.push_back(hit);
      if (hit.score > rival) winners.push_back(hit.score);
    });
  }
  if (winners.size() > query.limit) {
    std::nth_element(winners.begin(), winners.begin() + query.limit, winners.end(), std::greater());
    drop_below(winners[query.limit] - 2 * doubt, hits, 0);
  }
  return hits;
}

void merge_placements(const Query& query, std::vector<Placement>& placements) {
  std::vector<Placement*> order;
  for (Placement& placement : placements) order.push_back(&placement);
  const auto rank = [](const Placement* p) {
    return std::tuple(-p->score, p->mixture, p->octave, p->chain, p->x, p->y, p->star, p->box);
  };
  const auto contest = [&](const Placement* p) {
    return query.latent ? std::tuple(p->mixture, p->star, p->box, 0, 0)
                        : std::tuple(p->mixture, p->octave, p->chain, p->x, p->y);
  };
  std::sort(order.begin(), order.end(),
            [&](auto a, auto b) { return contest(a) != contest(b) ? contest(a) < contest(b) : rank(a) < rank(b); });
  order.erase(std::unique(order.begin(), order.end(), [&](auto a, auto b) { return contest(a) == contest(b); }),
              order.end());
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
