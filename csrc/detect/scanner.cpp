#include "detect/scanner.hpp"

namespace levan {

Scanner::Scanner(std::vector<Model> models, int cell_size) : models_(std::move(models)), cell_size_(cell_size) {
  for (const Model& model : models_) {
    first_components_.push_back(first_components_.back() + int(model.components().size()));
    extra_octave_ |= model.first_octave() == 0;
    for (const Component& component : model.components())
      most_parts_ = std::max(most_parts_, int(component.parts.size()));
  }
}

std::vector<Placement> Scanner::scan(const Image& image, int interval, const Query& query, int threads,
                                     const Checkpoint& interrupt) const {
  std::vector<Placement> placements;
  for (auto& some : search(image, interval, query, threads, interrupt)) {
    std::move(some.begin(), some.end(), std::back_inserter(placements));
  }
  select(query, placements);
  return placements;
}

Chain Scanner::plan(const Image& image, int interval, int step, const Query& query) const {
  const PyramidShape shape{cell_size_, interval, extra_octave_};
  Chain chain{shape, step, plan_chain(rows_of(image), cols_of(image), shape, step), {}, {}, {}};
  const std::vector<Level>& levels = chain.levels;
  for (const Level& level : levels) chain.cells.push_back(cell_size_ / level.scale);

  chain.is_needed.resize(levels.size());
  chain.areas.assign(levels.size(), std::vector<Rect>(first_components_.back()));
  for (int m = 0; m < int(models_.size()); ++m) {
    const Model& model = models_[m];
    for (std::size_t l = 1; l < levels.size(); ++l) {
      if (levels[l].octave < model.first_octave() || !levels[l].features.size()) continue;
      for (int c = 0; c < int(model.components().size()); ++c) {
        const Component& component = model.components()[c];
        const double cell = chain.cells[l];
        if (!may_answer(query, m, component.root.cols * cell, component.root.rows * cell)) continue;
        chain.areas[l][first_components_[m] + c] = model.root_positions(c, levels[l].features, levels[l - 1].features);
        chain.is_needed[l] = true;
        if (reads_part_levels_ || !component.parts.empty()) chain.is_needed[l - 1] = true;
      }
    }
  }
  return chain;
}

void Scanner::compute(const Image& image, Chain& chain, Arena& arena) {
  for (std::size_t l = 0; l < chain.levels.size(); ++l) {
    FeatureMap& map = chain.levels[l].features;
    if (chain.is_needed[l] && !map.data) map.data = arena.take<float>(map.size());
  }
  compute_chain(image, chain.shape, chain.step, chain.levels, arena);
}

Placement Scanner::make_placement(const Chain& chain, int model, const Hit& hit, const Shifts& shifts) const {
  const double cell = chain.cells[hit.level];
  const Box window = window_at(models_[model].components()[hit.component], cell, hit.y, hit.x);
  const int octave = chain.levels[hit.level].octave;
  return {hit.score, model, hit.component, octave, chain.step, hit.y, hit.x, cell, window, shifts, {}};
}

void Scanner::copy_features(const Chain& chain, Placement& placement, const ReadCell& read_cell) const {
  const Component& component = models_[placement.model].components()[placement.component];
  const std::size_t part_size = component.parts.empty() ? 0 : component.parts[0].filter.size();
  placement.features.resize(component.root.size() + component.parts.size() * part_size);
  std::uint8_t* next = placement.features.data();
  const auto append_window = [&](int level, int top, int left, FeatureMap filter) {
    const FeatureMap map = chain.levels[level].features;
    for (int y = top; y < top + filter.rows; ++y) {
      for (int i = 0; i < filter.cols; ++i, next += kChannels) {
        const int x = left + (component.is_mirror ? filter.cols - 1 - i : i);
        float cell[kChannels];
        if (contains({0, 0, map.rows, map.cols}, y, x)) {
          read_cell(level, y, x, cell);
        } else {
          std::copy_n(kOutsideCell, kChannels, cell);
        }
        std::uint8_t codes[kChannels];
        for (int c = 0; c < kChannels; ++c) codes[c] = std::uint8_t(int(cell[c] * kFeatureScale + 0.5f));
        if (component.is_mirror) {
          for (int c = 0; c < kChannels; ++c) next[c] = codes[kMirroredChannels[c]];
        } else {
          std::copy_n(codes, kChannels, next);
        }
      }
    }
  };
  const int level = placement.octave - chain.levels[0].octave;
  append_window(level, placement.y, placement.x, component.root);
  for (std::size_t i = 0; i < component.parts.size(); ++i) {
    const Part& part = component.parts[i];
    const int top = 2 * placement.y + resting_cell(part.anchor_y) - placement.shifts[i].y;
    const int left = 2 * placement.x + resting_cell(part.anchor_x) - placement.shifts[i].x;
    append_window(level - 1, top, left, part.filter);
  }
}

}  // namespace levan
