#include "detect/fast.hpp"

namespace levan {
namespace {

// The screen runs on about this many levels of each octave, and scores spread to those between.
constexpr int kScreenedLevels = 5;

}  // namespace

FastScanner::FastScanner(std::vector<Mixture> mixtures, int cell_size, const std::vector<Estimator>& estimators,
                         const std::vector<Spreading>& rules, const float* cell_encoder,
                         const std::vector<FeatureMap>& patch_encoder)
    : Scanner(std::move(mixtures), cell_size),
      sketcher_(cell_encoder, patch_encoder, weights_),
      screen_(estimators, weights_) {
  repeats_positions_ = reads_part_levels_ = true;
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
  }
  parallel_for(interval, threads, interrupt, [&](int index, const Checkpoint& checkpoint) {
    Scratch arena;
    ByteChain& own = chains[index];
    compute(image, own.chain, arena);
    for (std::size_t l = 0; l < own.maps.size(); ++l) own.maps[l].encode(own.chain.levels[l].features.data);
    if (index % std::max(interval / kScreenedLevels, 1) == 0) screen_chain(own, query, checkpoint, arena);
  });
  std::vector<std::vector<Placement>> placements(members_.size());
  parallel_for(int(members_.size()), threads, interrupt, [&](int index, const Checkpoint& checkpoint) {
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
  spread(star, member.bytes, member.rules, grounds, query.threshold, checkpoint, [&](Hit hit, const Shifts& shifts) {
    const ByteChain& own = chains[hit.level % chains.size()];
    hit.level = 1 + hit.level / int(chains.size()), hit.star = member.star;
    const Placement placement = make_placement(own.chain, member.mixture, hit, shifts);
    if (!is_left_out(query, placement.window)) placements.push_back(placement);
  });
  return placements;
}

}  // namespace levan
