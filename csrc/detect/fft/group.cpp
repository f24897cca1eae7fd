#include "detect/fft/group.hpp"

namespace levan {
namespace {

constexpr std::size_t kGroupFilters = 48;

int half_down(int n) { return n >> 1; }

}  // namespace

ComponentGroup::ComponentGroup(const Model& model, int first, Arena& arena) : model_(&model), first_(first) {
  std::vector<FilterBlock> roots, parts;
  std::vector<DistanceTransform::Lane> lanes;
  for (auto component = model.components().begin() + first; component != model.components().end(); ++component) {
    const std::vector<FilterBlock> blocks = split_filter(component->root);
    if (size() && std::max(roots.size() + blocks.size(), parts.size() + component->parts.size()) > kGroupFilters) break;
    for (const FilterBlock& block : blocks) root_blocks_.push_back({size(), block.top, block.left});
    roots.insert(roots.end(), blocks.begin(), blocks.end());
    first_parts_.push_back(int(parts.size()));
    float error_margin = direct_roots_.emplace_back(component->root, arena).error_margin();
    for (const Part& part : component->parts) {
      error_margin += direct_parts_.emplace_back(part.filter, arena).error_margin();
      parts.push_back({part.filter, 0, 0});
      lanes.push_back({part.cost, resting_cell(part.anchor_y) & 1, resting_cell(part.anchor_x) & 1});
    }
    error_margin_ = std::max(error_margin_, error_margin);
  }
  roots_ = FilterBank<Number>(roots, arena);
  parts_ = FilterBank<Number>(parts, arena);
  transform_ = DistanceTransform(lanes, parts_.lanes());
}

std::vector<ComponentGroup::Scores> ComponentGroup::score(const std::vector<Level>& levels,
                                                          const std::vector<Rect>& areas, const Tiles<Number>& tiles,
                                                          Arena& arena) const {
  const std::size_t count = levels.size();
  std::vector<Scores> scores(count, {std::vector<ScoreMap>(size()), {}});
  std::vector<std::vector<Term>> root_terms(count), part_terms(count);
  std::vector<Rect> part_areas(count);
  std::vector<BankResponses<Number>> jobs = {{&roots_, std::vector<Responses>(count)},
                                             {&parts_, std::vector<Responses>(count)}};
  std::vector<Responses>&root_responses = jobs[0].maps, &part_responses = jobs[1].maps;

  for (std::size_t l = 1; l < count; ++l) {
    for (int c = 0; c < size(); ++c) {
      const Rect area = areas[l * size() + c];
      ScoreMap& map = scores[l].components[c];
      if (!is_empty(area)) map = ScoreMap(area, model_->bias(first_ + c, levels[l].octave), arena);
      for (const Part& part : component(c).parts) {
        part_terms[l].push_back(
            term_of(map, half_down(resting_cell(part.anchor_y)), half_down(resting_cell(part.anchor_x))));
      }
    }
    for (const RootBlock& block : root_blocks_)
      root_terms[l].push_back(term_of(scores[l].components[block.component], block.top, block.left));
    root_terms[l].resize(roots_.vectors() * roots_.lanes());
    part_terms[l].resize(parts_.vectors() * parts_.lanes());

    const Rect root_area = covering(root_terms[l].data(), int(root_terms[l].size()));
    part_areas[l] = covering(part_terms[l].data(), int(part_terms[l].size()));
    if (!is_empty(root_area)) root_responses[l] = roots_.prepare(tiles.map(l), root_area, arena);
    if (!is_empty(part_areas[l]))
      part_responses[l - 1] = parts_.prepare(tiles.map(l - 1), DistanceTransform::inputs(part_areas[l]), arena);
  }

  tiles.correlate(jobs, arena);

  for (std::size_t l = count - 1; l > 0; --l) {  // the coarsest responses are the freshest in cache
    if (root_responses[l].data) add_terms(root_responses[l], root_terms[l], nullptr, arena);
    const Responses& parts = scores[l].parts = part_responses[l - 1];
    if (!parts.data) continue;
    DistanceTransform::confine(parts, part_areas[l], model_->part_positions(levels[l - 1].features));
    add_terms(parts, part_terms[l], transform_.gains(), arena);
  }
  return scores;
}

float ComponentGroup::rescore(const Level* level, const Scores& scores, int component, int y, int x,
                              Shift* shifts) const {
  float score =
      model_->bias(first_ + component, level->octave) + direct_roots_[component].response(level->features, y, x);
  int lane = first_parts_[component];
  for (const Part& part : model_->components()[first_ + component].parts) {
    const DirectFilter& filter = direct_parts_[lane];
    const int rest_y = resting_cell(part.anchor_y), rest_x = resting_cell(part.anchor_x);
    DistanceTransform::Move moves[DistanceTransform::kMostMoves];
    const int count = transform_.best_moves(scores.parts, lane++, y + half_down(rest_y), x + half_down(rest_x),
                                            2 * filter.error_margin(), moves);
    float best = kNever;
    for (const DistanceTransform::Move* move = moves; move != moves + count; ++move) {
      const auto [shift, down, across] = *move;
      const float value =
          filter.response(level[-1].features, 2 * y + rest_y - shift.y, 2 * x + rest_x - shift.x) + down + across;
      if (value > best) best = value, *shifts = shift;
    }
    score += best, ++shifts;
  }
  return score;
}

}  // namespace levan
