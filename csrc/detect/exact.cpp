#include "detect/exact.hpp"

namespace levan {

namespace {

void append_window(FeatureMap map, int top, int left, FeatureMap filter, bool mirrored,
                   std::vector<std::uint8_t>& bytes) {
  bytes.resize(bytes.size() + filter.size());
  std::uint8_t* next = bytes.data() + bytes.size() - filter.size();
  for (int y = top; y < top + filter.rows; ++y) {
    for (int i = 0; i < filter.cols; ++i, next += kChannels) {
      const int x = left + (mirrored ? filter.cols - 1 - i : i);
      const float* cell = contains({0, 0, map.rows, map.cols}, y, x) ? map.cell(y, x) : kOutsideCell;
      std::uint8_t codes[kChannels];
      for (int c = 0; c < kChannels; ++c) codes[c] = std::uint8_t(int(cell[c] * 255 + 0.5f));
      if (mirrored) {
        for (int c = 0; c < kChannels; ++c) next[c] = codes[kMirroredChannels[c]];
      } else {
        std::copy_n(codes, kChannels, next);
      }
    }
  }
}

void copy_features(const Star& star, FeatureMap roots, FeatureMap parts, Placement& placement) {
  placement.features.reserve(star.root.size() + star.parts.size() * kBlock * kBlock * kChannels);
  append_window(roots, placement.y, placement.x, star.root, star.is_mirror, placement.features);
  for (std::size_t i = 0; i < star.parts.size(); ++i) {
    const Part& part = star.parts[i];
    const int top = 2 * placement.y + resting_cell(part.anchor_y) - placement.shifts[i].y;
    const int left = 2 * placement.x + resting_cell(part.anchor_x) - placement.shifts[i].x;
    append_window(parts, top, left, part.filter, star.is_mirror, placement.features);
  }
}

}  // namespace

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
      if (query.with_features) {
        copy_features(mixtures_[mixture].stars()[hit.star], maps[hit.level], maps[hit.level - 1], placements.back());
      }
    }
    arena.rewind(start);
  }
}

}  // namespace levan
