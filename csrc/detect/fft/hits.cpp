#include "detect/fft/hits.hpp"

#include <functional>

namespace levan {
namespace {

// Calls visit(score, y, x) for the scores above `floor`, which it may raise.
template <class Visit>
void for_scores_above(const ScoreMap& map, const float& floor, Visit visit) {
  const int cols = width(map.area);
  for (int y = map.area.top; y < map.area.bottom; ++y) {
    const float* row = map.data + std::ptrdiff_t(y - map.area.top) * map.stride();
    int above = 0;
    for (int x = 0; x < cols; ++x) above += row[x] > floor;
    for (int x = 0; above && x < cols; ++x) {
      if (row[x] > floor) visit(row[x], y, map.area.left + x);
    }
  }
}

// The best score of the other components at this position.
float best_rival(const std::vector<ScoreMap>& maps, int component, int y, int x) {
  float best = kNever;
  for (int other = 0; other < int(maps.size()); ++other) {
    if (other != component && contains(maps[other].area, y, x)) best = std::max(best, maps[other].at(y, x));
  }
  return best;
}

// Drops the hits from `first` on that score below `least`.
void drop_below(float least, std::vector<Hit>& hits, std::size_t first) {
  const auto is_below = [&](const Hit& hit) { return hit.score < least; };
  hits.erase(std::remove_if(hits.begin() + first, hits.end(), is_below), hits.end());
}

}  // namespace

std::vector<Hit> find_hits(const Query& query, int model, const ComponentGroup& group,
                           const std::vector<ComponentGroup::Scores>& levels, const std::vector<double>& cells) {
  const float tie_margin = 2 * group.error_margin();  // two rough scores this close may be in either order
  std::vector<Hit> hits;
  std::vector<float> winners;  // at most one score for each position
  for (int component = 0; component < group.size(); ++component) {
    const std::size_t first = hits.size();
    float floor = query.bounds[model].threshold - group.error_margin();
    for (int level = 0; level < int(levels.size()); ++level) {
      const std::vector<ScoreMap>& maps = levels[level].components;
      for_scores_above(maps[component], floor, [&](float score, int y, int x) {
        const float rival = query.latent ? kNever : best_rival(maps, component, y, x);
        if (score < rival - tie_margin) return;
        if (!allows(query, window_at(group.component(component), cells[level], y, x))) return;
        hits.push_back({score, level, component, y, x});
        if (query.latent) {
          floor = std::max(floor, score - tie_margin);
        } else if (score > rival) {
          winners.push_back(score);
        }
      });
    }
    if (query.latent) drop_below(floor, hits, first);
  }
  if (winners.size() > query.limit) {
    std::nth_element(winners.begin(), winners.begin() + query.limit, winners.end(), std::greater());
    drop_below(winners[query.limit] - tie_margin, hits, 0);
  }
  return hits;
}

}  // namespace levan
