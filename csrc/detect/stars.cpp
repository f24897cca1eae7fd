#include "detect/stars.hpp"

namespace levan {
namespace {

constexpr std::size_t kGroupFilters = 48;

int half_down(int n) { return n >> 1; }

}  // namespace

StarGroup::StarGroup(const Mixture& mixture, int first, Arena& arena) : mixture_(&mixture), first_(first) {
  std::vector<FilterBlock> roots, parts;
  std::vector<Springs::Spring> springs;
  for (auto star = mixture.stars().begin() + first; star != mixture.stars().end(); ++star) {
    const std::vector<FilterBlock> blocks = split_filter(star->root);
    if (size() && std::max(roots.size() + blocks.size(), parts.size() + star->parts.size()) > kGroupFilters) break;
    for (const FilterBlock& block : blocks) root_blocks_.push_back({size(), block.top, block.left});
    roots.insert(roots.end(), blocks.begin(), blocks.end());
    first_parts_.push_back(int(parts.size()));
    float doubt = direct_roots_.emplace_back(star->root, arena).doubt();
    for (const Part& part : star->parts) {
      doubt += direct_parts_.emplace_back(part.filter, arena).doubt();
      parts.push_back({part.filter, 0, 0});
      springs.push_back({part.cost, resting_cell(part.anchor_y) & 1, resting_cell(part.anchor_x) & 1});
    }
    doubt_ = std::max(doubt_, doubt);
  }
  roots_ = FilterBank<Number>(roots, arena);
  parts_ = FilterBank<Number>(parts, arena);
  springs_ = Springs(springs, parts_.lanes());
}

std::vector<StarGroup::Scores> StarGroup::score(const std::vector<Level>& levels,
                                                const std::vector<std::vector<Rect>>& areas, const Tiles<Number>& tiles,
                                                Arena& arena) const {
  const std::size_t count = levels.size();
  std::vector<Scores> scores(count, {std::vector<ScoreMap>(size()), {}});
  std::vector<std::vector<Term>> root_terms(count), part_terms(count);
  std::vector<Rect> part_areas(count);
  std::vector<BankResponses<Number>> jobs = {{&roots_, std::vector<Responses>(count)},
                                             {&parts_, std::vector<Responses>(count)}};

  for (std::size_t l = 1; l < count; ++l) {
    const FeatureMap roots = levels[l].features, parts = levels[l - 1].features;
    for (int s = 0; s < size(); ++s) {
      const Rect area = areas[l][first_ + s];
      ScoreMap& map = scores[l].stars[s];
      if (!is_empty(area)) map = ScoreMap(area, mixture_->bias(first_ + s, levels[l].octave), arena);
      for (const Part& part : mixture_->stars()[first_ + s].parts) {
        part_terms[l].push_back(
            map.term(half_down(resting_cell(part.anchor_y)), half_down(resting_cell(part.anchor_x))));
      }
    }
    for (const RootBlock& block : root_blocks_)
      root_terms[l].push_back(scores[l].stars[block.star].term(block.top, block.left));
    root_terms[l].resize(roots_.vectors() * roots_.lanes());
    part_terms[l].resize(parts_.vectors() * parts_.lanes());

    const Rect root_area = covering(root_terms[l].data(), int(root_terms[l].size()));
    part_areas[l] = covering(part_terms[l].data(), int(part_terms[l].size()));
    if (!is_empty(root_area)) jobs[0].maps[l] = roots_.prepare(roots, root_area, arena);
    if (!is_empty(part_areas[l])) jobs[1].maps[l - 1] = parts_.prepare(parts, Springs::inputs(part_areas[l]), arena);
  }

  tiles.correlate(jobs, arena);

  for (std::size_t l = count - 1; l > 0; --l) {  // the coarsest responses are the freshest in cache
    if (jobs[0].maps[l].data) add_terms(jobs[0].maps[l], root_terms[l], nullptr, arena);
    const Responses& parts = scores[l].parts = jobs[1].maps[l - 1];
    if (!parts.data) continue;
    Springs::confine(parts, part_areas[l], mixture_->part_positions(levels[l - 1].features));
    add_terms(parts, part_terms[l], springs_.gains(), arena);
  }
  return scores;
}

float StarGroup::rescore(const Level* level, const Scores& scores, int star, int y, int x, Shift* shifts) const {
  float score = mixture_->bias(first_ + star, level->octave) + direct_roots_[star].response(level->features, y, x);
  int lane = first_parts_[star];
  for (const Part& part : mixture_->stars()[first_ + star].parts) {
    const DirectFilter& filter = direct_parts_[lane];
    const int rest_y = resting_cell(part.anchor_y), rest_x = resting_cell(part.anchor_x);
    Springs::Move moves[Springs::kMostMoves];
    const int count = springs_.best_moves(scores.parts, lane++, y + half_down(rest_y), x + half_down(rest_x),
                                          2 * filter.doubt(), moves);
    float best = kNever;
    for (const Springs::Move* move = moves; move != moves + count; ++move) {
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
