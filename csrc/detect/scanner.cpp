#include "detect/scanner.hpp"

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
    const int top = 2 * placement.y + StarGroup::resting_cell(part.anchor_y) - placement.shifts[i].y;
    const int left = 2 * placement.x + StarGroup::resting_cell(part.anchor_x) - placement.shifts[i].x;
    append_window(parts, top, left, part.filter, star.is_mirror, placement.features);
  }
}

}  // namespace

Scanner::Scanner(const std::vector<Mixture>& mixtures, int cell_size) : cell_size_(cell_size) {
  for (int m = 0; m < int(mixtures.size()); ++m) {
    extra_octave_ |= mixtures[m].extra_octave;
    for (const Star& star : mixtures[m].stars) most_parts_ = std::max(most_parts_, int(star.parts.size()));
    for (int first = 0; first < int(mixtures[m].stars.size()); first += int(groups_.back().stars.stars().size())) {
      groups_.push_back({StarGroup(mixtures[m], first, spectra_), m, first});
      splits_mixture_ |= first > 0;
    }
  }
}

std::vector<Placement> Scanner::scan(const Image& image, int interval, const Query& query, int threads,
                                     const Checkpoint& interrupt) const {
  std::vector<std::vector<Placement>> chains(interval);
  parallel_for(interval, threads, interrupt, [&](int chain, const Checkpoint& checkpoint) {
    chains[chain] = scan_chain(image, {cell_size_, interval, extra_octave_}, chain, query, checkpoint);
  });
  std::vector<Placement> placements;
  for (auto& chain : chains) std::move(chain.begin(), chain.end(), std::back_inserter(placements));
  merge_placements(query, splits_mixture_, placements);
  return placements;
}

std::vector<Placement> Scanner::scan_chain(const Image& image, PyramidShape shape, int chain, const Query& query,
                                           const Checkpoint& checkpoint) const {
  Scratch arena;
  std::vector<Level> levels = plan_chain(rows_of(image), cols_of(image), shape, chain);
  std::vector<double> cells;
  for (const Level& level : levels) cells.push_back(cell_size_ / level.scale);

  // Only the levels that some star needs get features.
  const auto need = [&](FeatureMap& map) { map.data = map.data ? map.data : arena.take<float>(map.size()); };
  std::vector<std::vector<std::vector<bool>>> wanted;  // (group, level, star)
  for (const Group& group : groups_) {
    wanted.emplace_back(levels.size());
    for (std::size_t l = 0; l < levels.size(); ++l) {
      const bool holds_roots = levels[l].octave >= group.stars.first_octave() && levels[l].features.size();
      for (const Star& star : group.stars.stars()) {
        wanted.back()[l].push_back(holds_roots && may_answer(query, star, cells[l]));
        if (wanted.back()[l].back()) need(levels[l].features);
        if (wanted.back()[l].back() && !star.parts.empty()) need(levels[l - 1].features);
      }
    }
  }
  compute_chain(image, shape, chain, levels, arena);
  std::vector<FeatureMap> maps;
  for (const Level& level : levels) maps.push_back(level.features);
  const Tiles tiles(maps, groups_.size() > 1, arena);

  std::vector<Placement> placements;
  const Arena::Mark start = arena.mark();
  for (std::size_t g = 0; g < groups_.size(); ++g, arena.rewind(start)) {
    checkpoint();
    const auto& [group, mixture, first_star] = groups_[g];
    const std::vector<StarGroup::Scores> scores = group.score(levels, wanted[g], tiles, arena);
    for (const Hit& hit : find_hits(query, group.stars(), scores, cells)) {
      const Star& star = group.stars()[hit.star];
      const double cell = cells[hit.level];
      Placement placement{hit.score,
                          mixture,
                          first_star + hit.star,
                          hit.box,
                          chain,
                          levels[hit.level].octave,
                          hit.y,
                          hit.x,
                          cell,
                          window_at(star, cell, hit.y, hit.x),
                          {},
                          {}};
      group.place_parts(scores[hit.level], hit.star, hit.y, hit.x, placement.shifts.data());
      if (query.with_features) copy_features(star, maps[hit.level], maps[hit.level - 1], placement);
      placements.push_back(std::move(placement));
    }
  }
  return placements;
}

}  // namespace levan
