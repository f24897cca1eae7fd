#include "detect/cascade/scanner.hpp"

namespace levan {
namespace {

// The prefilter runs on about this many levels of each octave, and scores expand to those between.
constexpr int kPrefilteredLevels = 5;

float cascade_threshold(const Bounds& bounds) { return std::min(bounds.threshold, -1.f); }

// The positions on this level whose windows a latent query allows for one box.
std::vector<Prefilter::Position> covering_windows(const Query& query, const Component& component,
                                                  const SearchLevel& level) {
  std::vector<Prefilter::Position> positions;
  for (int y = level.area.top; y < level.area.bottom; ++y) {
    for (int x = level.area.left; x < level.area.right; ++x) {
      if (allows(query, window_at(component, level.cell, y, x))) positions.push_back({y, x});
    }
  }
  return positions;
}

std::vector<Estimator> estimators_of(const std::vector<Cascade>& cascades) {
  std::vector<Estimator> estimators;
  for (const Cascade& cascade : cascades) estimators.push_back(cascade.estimator);
  return estimators;
}

}  // namespace

CascadeScanner::CascadeScanner(std::vector<Model> models, int cell_size, const std::vector<Cascade>& cascades,
                               const float* cell_encoder, const std::vector<FeatureMap>& patch_encoder)
    : Scanner(std::move(models), cell_size),
      projector_(cell_encoder, patch_encoder, weights_),
      prefilter_(estimators_of(cascades), weights_) {
  reads_part_levels_ = true;
  for (int m = 0; m < int(models_.size()); ++m) {
    for (int s = 0; s < int(models_[m].components().size()); ++s) {
      members_.push_back(
          {SparseScorer(models_[m].components()[s], weights_), cascades[members_.size()].expansion, m, s});
    }
  }
}

std::vector<std::vector<Placement>> CascadeScanner::search(const Image& image, int interval, const Query& query,
                                                           int threads, const Checkpoint& interrupt) const {
  Scratch lasting;
  std::vector<ByteChain> chains;
  for (int index = 0; index < interval; ++index) {
    ByteChain& chain = chains.emplace_back(ByteChain{plan(image, interval, index, query), {}, {}});
    for (std::size_t l = 0; l < chain.chain.levels.size(); ++l) {
      chain.maps.push_back(chain.chain.is_needed[l] ? ByteMap(chain.chain.levels[l].features, lasting) : ByteMap());
    }
    if (query.with_features) make_room(chain.chain, lasting);
  }
  parallel_for(interval, threads, interrupt, [&](int index, const Checkpoint& checkpoint, Arena& arena) {
    ByteChain& chain = chains[index];
    compute(image, chain.chain, arena);
    for (std::size_t l = 0; l < chain.maps.size(); ++l) chain.maps[l].encode(chain.chain.levels[l].features.data);
    if (!query.latent && index % std::max(interval / kPrefilteredLevels, 1) == 0)
      prefilter_chain(chain, query, checkpoint, arena);
  });
  std::vector<std::vector<Placement>> placements(members_.size());
  parallel_for(int(members_.size()), threads, interrupt, [&](int index, const Checkpoint& checkpoint, Arena&) {
    placements[index] = score_member(index, chains, query, checkpoint);
  });
  return placements;
}

void CascadeScanner::prefilter_chain(ByteChain& chain, const Query& query, const Checkpoint& checkpoint,
                                     Arena& arena) const {
  const std::vector<Level>& levels = chain.chain.levels;
  chain.passed.resize(levels.size());
  const Arena::Mark start = arena.mark();
  for (std::size_t l = 1; l < levels.size(); ++l, arena.rewind(start)) {
    std::vector<Prefilter::Search> searches;
    for (const Member& member : members_) {
      const float bias = models_[member.model].bias(member.component, levels[l].octave);
      searches.push_back(
          {chain.chain.areas[member.model][l][member.component], cascade_threshold(query.bounds[member.model]) - bias});
    }
    if (std::all_of(searches.begin(), searches.end(), [](const auto& search) { return is_empty(search.area); }))
      continue;
    const Projector::Projections projections =
        projector_.project(levels[l].features, levels[l - 1].features, prefilter_.border(), arena);
    chain.passed[l] = prefilter_.run(projections, levels[l].features, searches, checkpoint, arena);
  }
}

std::vector<Placement> CascadeScanner::score_member(int index, const std::vector<ByteChain>& chains, const Query& query,
                                                    const Checkpoint& checkpoint) const {
  const Member& member = members_[index];
  const Model& model = models_[member.model];
  const Component& component = model.components()[member.component];
  std::vector<SearchLevel> levels;
  for (std::size_t l = 1, c = 0; l < chains[c].maps.size(); c = (c + 1) % chains.size(), l += c == 0) {
    const auto& [chain, maps, passed] = chains[c];
    const float bias = model.bias(member.component, chain.levels[l].octave);
    levels.push_back({{maps[l], maps[l - 1], model.part_positions(chain.levels[l - 1].features)},
                      chain.areas[member.model][l][member.component],
                      chain.cells[l],
                      bias,
                      {}});
    if (!passed.empty() && !passed[l].empty()) levels.back().seeds = passed[l][index];
  }
  Selection selection(query);
  const Bounds& bounds = query.bounds[member.model];
  const Report report = [&](Hit hit, const Shifts& shifts) {
    const Chain& chain = chains[hit.level % chains.size()].chain;
    hit.level = 1 + hit.level / int(chains.size()), hit.component = member.component;
    Placement placement = make_placement(chain, member.model, hit, shifts);
    if (hit.score > bounds.threshold && allows(query, placement.window)) selection.add(std::move(placement));
  };
  if (query.latent) {
    for (SearchLevel& level : levels) level.seeds = covering_windows(query, component, level);
    score_seeds(member.bytes, levels, bounds.threshold, report);
  } else {
    expand(component, member.bytes, member.rules, levels, cascade_threshold(bounds), checkpoint, report);
  }
  std::vector<Placement> placements = selection.take();
  if (query.with_features || placements.size() > query.limit) select(query, placements);
  for (Placement& placement : placements) {
    if (query.with_features) copy_features(chains[placement.step].chain, placement);
  }
  return placements;
}

}  // namespace levan
