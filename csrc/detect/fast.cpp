#include "detect/fast.hpp"

namespace levan {
namespace {

// The screen runs on about this many levels of each octave, and scores spread to those between.
constexpr int kScreenedLevels = 5;

// The positions on this level whose windows a latent query allows for one box.
std::vector<Screen::Position> covering_windows(const Query& query, const Box& box, const Star& star,
                                               const Ground& ground) {
  std::vector<Screen::Position> positions;
  for (int y = ground.area.top; y < ground.area.bottom; ++y) {
    for (int x = ground.area.left; x < ground.area.right; ++x) {
      if (covers(query, window_at(star, ground.cell, y, x), box)) positions.push_back({y, x});
    }
  }
  return positions;
}

}  // namespace

FastScanner::FastScanner(std::vector<Mixture> mixtures, int cell_size, const std::vector<Estimator>& estimators,
                         const std::vector<Spreading>& rules, const float* cell_encoder,
                         const std::vector<FeatureMap>& patch_encoder)
    : Scanner(std::move(mixtures), cell_size),
      sketcher_(cell_encoder, patch_encoder, weights_),
      screen_(estimators, weights_) {
  reads_part_levels_ = true;
  for (int m = 0; m < int(mixtures_.size()); ++m) {
    for (int s = 0; s < int(mixtures_[m].stars().size()); ++s) {
      members_.push_back({ByteStar(mixtures_[m].stars()[s], weights_), rules[members_.size()], m, s});
    }
  }
}

std::vector<std::vector<Placement>> FastScanner::search(const Image& image, int interval, const Query& query,
                                                        int threads, const Checkpoint& interrupt) const {
  Scratch lasting;
  std::vector<ByteChain> chains;
  for (int index = 0; index < interval; ++index) {
    ByteChain& own = chains.emplace_back(ByteChain{plan(image, interval, index, query), {}, {}});
    for (std::size_t l = 0; l < own.chain.levels.size(); ++l) {
      own.maps.push_back(own.chain.is_needed[l] ? ByteMap(own.chain.levels[l].features, lasting) : ByteMap());
    }
    if (query.with_features) make_room(own.chain, lasting);
  }
  parallel_for(interval, threads, interrupt, [&](int index, const Checkpoint& checkpoint, Arena& arena) {
    ByteChain& own = chains[index];
    compute(image, own.chain, arena);
    for (std::size_t l = 0; l < own.maps.size(); ++l) own.maps[l].encode(own.chain.levels[l].features.data);
    if (!query.latent && index % std::max(interval / kScreenedLevels, 1) == 0)
      screen_chain(own, query, checkpoint, arena);
  });
  std::vector<std::vector<Placement>> placements(members_.size());
  parallel_for(int(members_.size()), threads, interrupt, [&](int index, const Checkpoint& checkpoint, Arena&) {
    placements[index] = score_member(index, chains, query, checkpoint);
  });
  return placements;
}

void FastScanner::screen_chain(ByteChain& own, const Query& query, const Checkpoint& checkpoint, Arena& arena) const {
  const std::vector<Level>& levels = own.chain.levels;
  own.passed.resize(levels.size());
  const Arena::Mark start = arena.mark();
  for (std::size_t l = 1; l < levels.size(); ++l, arena.rewind(start)) {
    std::vector<Screen::Search> searches;
    for (const Member& member : members_) {
      const float bias = mixtures_[member.mixture].bias(member.star, levels[l].octave);
      searches.push_back({own.chain.areas[member.mixture][l][member.star], query.threshold - bias});
    }
    if (std::all_of(searches.begin(), searches.end(), [](const auto& search) { return is_empty(search.area); }))
      continue;
    const Sketcher::Sketches sketches =
        sketcher_.draw(levels[l].features, levels[l - 1].features, screen_.border(), arena);
    own.passed[l] = screen_.run(sketches, levels[l].features, searches, checkpoint, arena);
  }
}

std::vector<Placement> FastScanner::score_member(int index, const std::vector<ByteChain>& chains, const Query& query,
                                                 const Checkpoint& checkpoint) const {
  const Member& member = members_[index];
  const Mixture& mixture = mixtures_[member.mixture];
  const Star& star = mixture.stars()[member.star];
  std::vector<Ground> grounds;
  for (std::size_t l = 1, c = 0; l < chains[c].maps.size(); c = (c + 1) % chains.size(), l += c == 0) {
    const auto& [chain, maps, passed] = chains[c];
    const float bias = mixture.bias(member.star, chain.levels[l].octave);
    grounds.push_back({{maps[l], maps[l - 1], mixture.part_positions(chain.levels[l - 1].features)},
                       chain.areas[member.mixture][l][member.star],
                       chain.cells[l],
                       bias,
                       {}});
    if (!passed.empty() && !passed[l].empty()) grounds.back().seeds = passed[l][index];
  }
  std::vector<Placement> placements;
  int box = 0;
  const Report report = [&](Hit hit, const Shifts& shifts) {
    const ByteChain& own = chains[hit.level % chains.size()];
    hit.level = 1 + hit.level / int(chains.size()), hit.star = member.star, hit.box = box;
    Placement placement = make_placement(own.chain, member.mixture, hit, shifts);
    const bool answers =
        query.latent ? covers(query, placement.window, query.boxes[box]) : !is_left_out(query, placement.window);
    if (answers) placements.push_back(std::move(placement));
  };
  const auto keep_best = [&](std::size_t first, std::size_t most) {
    if (placements.size() - first <= most) return;
    std::stable_sort(placements.begin() + first, placements.end(),
                     [](const auto& a, const auto& b) { return a.score > b.score; });
    placements.resize(first + most);
  };
  for (; query.latent && box < int(query.boxes.size()); ++box) {
    const std::size_t first = placements.size();
    for (Ground& ground : grounds) ground.seeds = covering_windows(query, query.boxes[box], star, ground);
    score_seeds(member.bytes, grounds, query.threshold, report);
    keep_best(first, 1);
  }
  if (!query.latent) spread(star, member.bytes, member.rules, grounds, query.threshold, checkpoint, report);
  keep_best(0, query.limit);
  for (Placement& placement : placements) {
    if (query.with_features) copy_features(chains[placement.chain].chain, placement);
  }
  return placements;
}

}  // namespace levan
