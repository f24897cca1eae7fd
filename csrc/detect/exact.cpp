#include "detect/exact.hpp"

namespace levan {

ExactScanner::ExactScanner(std::vector<Mixture> mixtures, int cell_size) : Scanner(std::move(mixtures), cell_size) {
  for (int m = 0; m < int(mixtures_.size()); ++m) {
    for (int first = 0; first < int(mixtures_[m].stars().size()); first += groups_.back().stars.size()) {
      groups_.push_back({StarGroup(mixtures_[m], first, spectra_), m});
      repeats_positions_ |= first > 0;
    }
  }
}

std::vector<std::vector<Placement>> ExactScanner::search(const Image& image, int interval, const Query& query,
                                                         int threads, const Checkpoint& interrupt) const {
  std::vector<std::vector<Placement>> placements(interval);
  parallel_for(interval, threads, interrupt, [&](int index, const Checkpoint& checkpoint) {
    Scratch arena;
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
  const Tiles tiles(maps, groups_.size() > 1, arena);
  const Arena::Mark start = arena.mark();
  for (const auto& [group, mixture] : groups_) {
    checkpoint();
    const std::vector<StarGroup::Scores> scores = group.score(chain.levels, chain.areas[mixture], tiles, arena);
    for (Hit hit : find_hits(query, &mixtures_[mixture].stars()[group.first()], scores, chain.cells)) {
      Shifts shifts{};
      group.place_parts(scores[hit.level], hit.star, hit.y, hit.x, shifts.data());
      hit.star += group.first();
      placements.push_back(make_placement(chain, mixture, hit, shifts));
      if (query.with_features) copy_features(chain, placements.back());
    }
    arena.rewind(start);
  }
}

}  // namespace levan
