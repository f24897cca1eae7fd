#include "detect/fft/scanner.hpp"

#include "detect/fft/hits.hpp"

namespace levan {
namespace {

// Responses take about 1 kB for each root position, so a chain is searched in sections of at most this many a side.
constexpr int kSectionSide = 640;

// The root positions of each section on each level. Sections at the edges take in the windows that hang over.
std::vector<std::vector<Rect>> cut_into_sections(const Chain& chain) {
  constexpr int kBeyond = 1 << 28;
  const std::size_t finest_parts =
      std::find(chain.is_needed.begin(), chain.is_needed.end(), true) - chain.is_needed.begin();
  if (finest_parts == chain.levels.size()) return {};
  const FeatureMap largest = chain.levels[finest_parts].features;
  const int down = largest.rows / (2 * kSectionSide) + 1, across = largest.cols / (2 * kSectionSide) + 1;
  const auto edge = [](int index, int count, int cells) {
    return index == 0 ? -kBeyond : index == count ? kBeyond : int(std::int64_t(cells) * index / count);
  };
  std::vector<std::vector<Rect>> sections;
  for (int row = 0; row < down; ++row) {
    for (int col = 0; col < across; ++col) {
      std::vector<Rect>& section = sections.emplace_back();
      for (const Level& level : chain.levels) {
        const int rows = level.features.rows, cols = level.features.cols;
        section.push_back(
            {edge(row, down, rows), edge(col, across, cols), edge(row + 1, down, rows), edge(col + 1, across, cols)});
      }
    }
  }
  return sections;
}

}  // namespace

FftScanner::FftScanner(std::vector<Model> models, int cell_size) : Scanner(std::move(models), cell_size) {
  for (int m = 0; m < int(models_.size()); ++m) {
    for (int first = 0; first < int(models_[m].components().size()); first += groups_.back().components.size()) {
      groups_.push_back({ComponentGroup(models_[m], first, spectra_), m});
    }
    for (const Component& component : models_[m].components()) {
      reach_ = std::max({reach_, component.root.rows, component.root.cols});
      for (const Part& part : component.parts) {
        const int farthest_rest = std::max(std::abs(part.anchor_y), std::abs(part.anchor_x)) + 1;
        reach_ = std::max(reach_, farthest_rest + kTransformTaps);
      }
    }
  }
}

std::vector<std::vector<Placement>> FftScanner::search(const Image& image, int interval, const Query& query,
                                                       int threads, const Checkpoint& interrupt) const {
  std::vector<std::vector<Placement>> placements(interval);
  parallel_for(interval, threads, interrupt, [&](int step, const Checkpoint& checkpoint, Arena& arena) {
    Chain chain = plan(image, interval, step, query);
    compute(image, chain, arena);
    Selection selection(query);
    const Arena::Mark start = arena.mark();
    for (const std::vector<Rect>& section : cut_into_sections(chain)) {
      search_section(chain, section, query, checkpoint, arena, selection);
      arena.rewind(start);
    }
    placements[step] = selection.take();
  });
  return placements;
}

void FftScanner::search_section(const Chain& chain, const std::vector<Rect>& section, const Query& query,
                                const Checkpoint& checkpoint, Arena& arena, Selection& selection) const {
  std::vector<TiledMap> maps;
  for (std::size_t l = 0; l < section.size(); ++l) {
    const Rect under_next_roots = l + 1 < section.size() ? doubled(section[l + 1]) : Rect{};
    maps.emplace_back(chain.levels[l].features, grown(covering(section[l], under_next_roots), reach_));
  }
  const Tiles<ComponentGroup::Number> tiles(maps, groups_.size() > 1, arena);
  const ReadCell read_cell = [&](int level, int y, int x, float* cell) {
    std::copy_n(chain.levels[level].features.cell(y, x), kChannels, cell);
  };
  const Arena::Mark start = arena.mark();
  for (const auto& [group, model] : groups_) {
    checkpoint();
    std::vector<Rect> areas;
    for (std::size_t l = 0; l < section.size(); ++l) {
      const Rect* whole = &chain.areas[l][first_components_[model] + group.first()];
      for (int c = 0; c < group.size(); ++c) areas.push_back(intersection(whole[c], section[l]));
    }
    const std::vector<ComponentGroup::Scores> rough = group.score(chain.levels, areas, tiles, arena);
    std::vector<Placement> found;
    for (Hit hit : find_hits(query, model, group, rough, chain.cells)) {
      Shifts shifts{};
      hit.score = group.rescore(&chain.levels[hit.level], rough[hit.level], hit.component, hit.y, hit.x, shifts.data());
      hit.component += group.first();
      if (hit.score > query.bounds[model].threshold) found.push_back(make_placement(chain, model, hit, shifts));
    }
    if (query.with_features) select(query, found);  // copying features is dear
    for (Placement& placement : found) {
      if (query.with_features) copy_features(chain, placement, read_cell);
      selection.add(std::move(placement));
    }
    arena.rewind(start);
  }
}

}  // namespace levan
