#include "detect/exact.hpp"

namespace levan {

ExactScanner::ExactScanner(std::vector<Mixture> mixtures, int cell_size) : Scanner(std::move(mixtures), cell_size) {
  for (int m = 0; m < int(mixtures_.size()); ++m) {
    for (int first = 0; first < int(mixtures_[m].stars().size()); first += groups_.back().stars.size()) {
      groups_.push_back({StarGroup(mixtures_[m], first, spectra_), m});
    }
  }
}

std::vector<std::vector<Placement>> ExactScanner::search(const Image& image, int interval, const Query& query,
                                                         int threads, const Checkpoint& interrupt) const {
  std::vector<std::vector<Placement>> placements(interval);
  parallel_for(interval, threads, interrupt, [&](int index, const Checkpoint& checkpoint, Arena& arena) {
    Chain chain = plan(image, interval, index, query);
    compute(image, chain, arena);
    search_chain(chain, query, checkpoint, arena, placements[index]);
  });
  return placements;
}

void ExactScanner::search_chain(const Chain& chain, const Query& query, const Checkpoint& checkpoint, Arena& arena,
                                std::vector<Placement>& placements) const {
  std::vector<FeatureMap> maps;
  for (const Level& level : chain.levels) maps.push_back(level.features);
  const Tiles<StarGroup::Number> tiles(maps, groups_.size() > 1, arena);
  const Arena::Mark start = arena.mark();
  for (const auto& [group, mixture] : groups_) {
    checkpoint();
    const std::vector<StarGroup::Scores> scores = group.score(chain.levels, chain.areas[mixture], tiles, arena);
    std::vector<Placement> found;
    const Star* stars = &mixtures_[mixture].stars()[group.first()];
    for (Hit hit : find_hits(query, stars, scores, group.doubt(), chain.cells)) {
      Shifts shifts{};
      hit.score = group.rescore(&chain.levels[hit.level], scores[hit.level], hit.star, hit.y, hit.x, shifts.data());
      hit.star += group.first();
      if (hit.score > query.threshold) found.push_back(make_placement(chain, mixture, hit, shifts));
    }
    if (found.size() > query.limit || query.with_features) merge_placements(query, found);
    for (Placement& placement : found) {
      if (query.with_features) copy_features(chain, placement);
      placements.push_back(std::move(placement));
    }
    arena.rewind(start);
  }
}

}  // namespace levan
