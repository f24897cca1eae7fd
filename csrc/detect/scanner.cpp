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

}  // namespace

Scanner::Scanner(std::vector<Mixture> mixtures, int cell_size) : mixtures_(std::move(mixtures)), cell_size_(cell_size) {
  for (const Mixture& mixture : mixtures_) {
    extra_octave_ |= mixture.first_octave() == 0;
    for (const Star& star : mixture.stars()) most_parts_ = std::max(most_parts_, int(star.parts.size()));
  }
}

std::vector<Placement> Scanner::scan(const Image& image, int interval, const Query& query, int threads,
                                     const Checkpoint& interrupt) const {
  std::vector<Placement> placements;
  for (auto& some : search(image, interval, query, threads, interrupt)) {
    std::move(some.begin(), some.end(), std::back_inserter(placements));
  }
  merge_placements(query, placements);
  return placements;
}

Chain Scanner::plan(const Image& image, int interval, int index, const Query& query) const {
  const PyramidShape shape{cell_size_, interval, extra_octave_};
  Chain chain{shape, index, plan_chain(rows_of(image), cols_of(image), shape, index), {}, {}, {}};
  const std::vector<Level>& levels = chain.levels;
  for (const Level& level : levels) chain.cells.push_back(cell_size_ / level.scale);

  chain.is_needed.resize(levels.size());
  for (const Mixture& mixture : mixtures_) {
    auto& areas = chain.areas.emplace_back(levels.size(), std::vector<Rect>(mixture.stars().size()));
    for (std::size_t l = 1; l < levels.size(); ++l) {
      if (levels[l].octave < mixture.first_octave() || !levels[l].features.size()) continue;
      for (int s = 0; s < int(mixture.stars().size()); ++s) {
        const Star& star = mixture.stars()[s];
        if (!may_answer(query, star, chain.cells[l])) continue;
        areas[l][s] = mixture.root_positions(s, levels[l].features, levels[l - 1].features);
        chain.is_needed[l] = true;
        if (reads_part_levels_ || !star.parts.empty()) chain.is_needed[l - 1] = true;
      }
    }
  }
  return chain;
}

void Scanner::make_room(Chain& chain, Arena& arena) {
  for (std::size_t l = 0; l < chain.levels.size(); ++l) {
    FeatureMap& map = chain.levels[l].features;
    if (chain.is_needed[l] && !map.data) map.data = arena.take<float>(map.size());
  }
}

void Scanner::compute(const Image& image, Chain& chain, Arena& arena) {
  make_room(chain, arena);
  compute_chain(image, chain.shape, chain.index, chain.levels, arena);
}

Placement Scanner::make_placement(const Chain& chain, int mixture, const Hit& hit, const Shifts& shifts) const {
  const double cell = chain.cells[hit.level];
  const Box window = window_at(mixtures_[mixture].stars()[hit.star], cell, hit.y, hit.x);
  const int octave = chain.levels[hit.level].octave;
  return {hit.score, mixture, hit.star, hit.box, chain.index, octave, hit.y, hit.x, cell, window, shifts, {}};
}

void Scanner::copy_features(const Chain& chain, Placement& placement) const {
  const Star& star = mixtures_[placement.mixture].stars()[placement.star];
  const int level = placement.octave - chain.levels[0].octave;
  const FeatureMap roots = chain.levels[level].features, parts = chain.levels[level - 1].features;
  placement.features.reserve(star.root.size() + star.parts.size() * kBlock * kBlock * kChannels);
  append_window(roots, placement.y, placement.x, star.root, star.is_mirror, placement.features);
  for (std::size_t i = 0; i < star.parts.size(); ++i) {
    const Part& part = star.parts[i];
    const int top = 2 * placement.y + resting_cell(part.anchor_y) - placement.shifts[i].y;
    const int left = 2 * placement.x + resting_cell(part.anchor_x) - placement.shifts[i].x;
    append_window(parts, top, left, part.filter, star.is_mirror, placement.features);
  }
}

}  // namespace levan
