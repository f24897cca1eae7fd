#include "detect/cascade/cascade.hpp"

#include <mutex>

#include "detect/cascade/expansion.hpp"
#include "detect/cascade/prefilter.hpp"
#include "features/byte_pyramid.hpp"

namespace levan {
namespace {

// The prefilter runs on about this many levels of each octave, and expansion reaches those between.
constexpr int kPrefilteredLevels = 5;

// Every window that a latent query allows.
std::vector<Seed> allowed_windows(const Query& query, const Component& component,
                                  const std::vector<SearchLevel>& levels) {
  std::vector<Seed> seeds;
  for (int index = 0; index < int(levels.size()); ++index) {
    const SearchLevel& level = levels[index];
    for (int y = level.area.top; y < level.area.bottom; ++y) {
      for (int x = level.area.left; x < level.area.right; ++x) {
        if (allows(query, window_at(component, level.cell, y, x))) seeds.push_back({index, {y, x}});
      }
    }
  }
  return seeds;
}

bool by_member(const std::pair<int, Seed>& a, const std::pair<int, Seed>& b) { return a.first < b.first; }

class CascadeScanner : public Scanner {
 public:
  CascadeScanner(std::vector<Model> models, int cell_size, const std::vector<Cascade>& cascades,
                 const Encoders& encoders);

 private:
  // A component of one of the models.
  struct Member {
    SparseScorer scorer;
    Cascade cascade;
    int model, component;

    float goal(const Query& query) const {
      const Bounds& bounds = query.bounds[model];
      const float wanted = std::max({bounds.threshold, bounds.target - cascade.vote_gain, cascade.least_goal});
      return std::min(wanted, cascade.most_goal);
    }
    // For the stages that take full scores.
    Aim aim(const Query& query) const {
      return {query.bounds[model].threshold, std::max(goal(query) - cascade.leeway, cascade.least_goal)};
    }
  };
  struct ByteChain : Chain {
    std::vector<ByteMap> maps;
    std::mutex lock;                          // on the making of the codes
    std::size_t n_lacking = 0;                // the finest levels, which have no codes yet
    bool is_exact = false;                    // whether the codes are rounded from the exact pyramid
    std::vector<std::pair<int, Seed>> seeds;  // in order of member
  };
  using Chains = std::vector<ByteChain>;

  std::vector<std::vector<Placement>> search(const Image& image, int interval, const Query& query, int threads,
                                             const Checkpoint& interrupt) const override;
  // For level `finest` and the coarser ones, which cost little beside it, unless the chain has them already.
  static void compute_codes(const Image& image, ByteChain& chain, std::size_t finest, Arena& arena);
  SearchLevel search_level(int member, const ByteChain& chain, int level) const;
  void find_seeds(ByteChain& chain, int level, const Query& query, const Checkpoint& checkpoint, Arena& arena) const;
  std::vector<Placement> score_member(int index, const Image& image, Chains& chains, const Query& query,
                                      const Checkpoint& checkpoint, Arena& arena) const;

  Arena weights_;
  std::vector<Member> members_;
  Projector projector_;
  Prefilter prefilter_;
};

CascadeScanner::CascadeScanner(std::vector<Model> models, int cell_size, const std::vector<Cascade>& cascades,
                               const Encoders& encoders)
    : Scanner(std::move(models), cell_size), projector_(encoders, weights_), prefilter_(cascades, weights_) {
  reads_part_levels_ = true;
  for (int m = 0; m < int(models_.size()); ++m) {
    for (int c = 0; c < int(models_[m].components().size()); ++c) {
      members_.push_back({SparseScorer(models_[m].components()[c], weights_), cascades[members_.size()], m, c});
    }
  }
}

std::vector<std::vector<Placement>> CascadeScanner::search(const Image& image, int interval, const Query& query,
                                                           int threads, const Checkpoint& interrupt) const {
  Scratch lasting;
  Chains chains(interval);
  for (int step = 0; step < interval; ++step) {
    ByteChain& chain = chains[step];
    static_cast<Chain&>(chain) = plan(image, interval, step, query);
    // Latent queries place the positives of training, which are few and deserve exact features.
    chain.is_exact = query.latent || !has_byte_pyramid(image, chain.shape);
    chain.n_lacking = chain.levels.size();
    for (std::size_t l = 0; l < chain.levels.size(); ++l) {
      FeatureMap& features = chain.levels[l].features;
      chain.maps.push_back(chain.is_needed[l] ? ByteMap(features, lasting) : ByteMap());
      if (chain.is_needed[l] && query.latent && query.with_features)
        features.data = lasting.take<float>(features.size());
    }
  }
  parallel_for(interval, threads, interrupt, [&](int step, const Checkpoint& checkpoint, Arena& arena) {
    ByteChain& chain = chains[step];
    const bool is_prefiltered = !query.latent && step % std::max(interval / kPrefilteredLevels, 1) == 0;
    // A lone thread computes the other chains only as far as expansion reaches.
    if (is_prefiltered || threads > 1) compute_codes(image, chain, 0, arena);
    for (int level = 1; is_prefiltered && level < int(chain.levels.size()); ++level) {
      arena.rewind({});
      find_seeds(chain, level, query, checkpoint, arena);
    }
    std::stable_sort(chain.seeds.begin(), chain.seeds.end(), by_member);
  });
  std::vector<std::vector<Placement>> placements(members_.size());
  parallel_for(int(members_.size()), threads, interrupt, [&](int index, const Checkpoint& checkpoint, Arena& arena) {
    placements[index] = score_member(index, image, chains, query, checkpoint, arena);
  });
  return placements;
}

void CascadeScanner::compute_codes(const Image& image, ByteChain& chain, std::size_t finest, Arena& arena) {
  const std::lock_guard<std::mutex> locked(chain.lock);
  if (finest >= chain.n_lacking) return;
  const Arena::Mark start = arena.mark();
  if (!chain.is_exact) {
    std::vector<CodeRows> codes(chain.maps.size());
    for (std::size_t l = finest; l < chain.n_lacking; ++l) codes[l] = chain.maps[l].code_rows();
    compute_byte_chain(std::get<Planes<std::uint8_t>>(image), chain.shape, chain.step, chain.levels, codes, arena);
  } else {
    finest = 0;
    compute(image, chain, arena);
    for (std::size_t l = 0; l < chain.maps.size(); ++l) chain.maps[l].encode(chain.levels[l].features);
  }
  for (std::size_t l = finest; l < chain.n_lacking; ++l) chain.maps[l].fill_border();
  arena.rewind(start);
  chain.n_lacking = finest;
}

SearchLevel CascadeScanner::search_level(int member, const ByteChain& chain, int level) const {
  const Model& model = models_[members_[member].model];
  return {{chain.maps[level], chain.maps[level - 1], model.part_positions(chain.levels[level - 1].features)},
          chain.areas[level][member],
          chain.cells[level],
          model.bias(members_[member].component, chain.levels[level].octave)};
}

void CascadeScanner::find_seeds(ByteChain& chain, int level, const Query& query, const Checkpoint& checkpoint,
                                Arena& arena) const {
  std::vector<Prefilter::Search> searches(members_.size());
  for (std::size_t index = 0; index < members_.size(); ++index) {
    const Member& member = members_[index];
    const float bias = models_[member.model].bias(member.component, chain.levels[level].octave);
    searches[index] = {chain.areas[level][index], member.goal(query) - bias - member.cascade.mean_score};
  }
  SparseScorer::Scores scores;
  const Prefilter::Report keep_promising = [&](int index, const std::vector<Position>& peaks) {
    const SearchLevel searched = search_level(index, chain, level);
    const auto& [scorer, cascade, model, component] = members_[index];
    const float excess = members_[index].aim(query).goal - searched.bias - cascade.mean_score;
    const float bar = cascade.mean_score + cascade.seed_bar.at(excess);
    const int order = (level - 1) * chain.shape.interval + chain.step;
    for (const Position peak : peaks) {
      scorer.score(searched.maps, one_cell(peak), SparseScorer::kShortMoves, scores);
      if (scores.at(peak.y, peak.x) > bar) chain.seeds.push_back({index, {order, peak}});
    }
  };
  prefilter_.run(projector_, chain.maps[level], chain.maps[level - 1], searches, checkpoint, arena, keep_promising);
}

std::vector<Placement> CascadeScanner::score_member(int index, const Image& image, Chains& chains, const Query& query,
                                                    const Checkpoint& checkpoint, Arena& arena) const {
  std::vector<Seed> seeds;
  for (const ByteChain& chain : chains) {
    const auto [first, end] =
        std::equal_range(chain.seeds.begin(), chain.seeds.end(), std::pair(index, Seed{}), by_member);
    for (auto each = first; each != end; ++each) seeds.push_back(each->second);
  }
  if (seeds.empty() && !query.latent) return {};

  // In order of scale, the levels of roots take turns among the chains.
  const int interval = int(chains.size());
  const auto chain_of = [&](int order) -> ByteChain& { return chains[order % interval]; };
  const auto level_of = [&](int order) { return 1 + order / interval; };
  std::vector<SearchLevel> levels;
  levels.reserve(chains[0].levels.size() * interval);
  for (int order = 0; level_of(order) < int(chain_of(order).levels.size()); ++order) {
    levels.push_back(search_level(index, chain_of(order), level_of(order)));
  }

  const Member& member = members_[index];
  const Component& component = models_[member.model].components()[member.component];
  const Prepare prepare = [&](int order) {
    checkpoint();
    compute_codes(image, chain_of(order), level_of(order) - 1, arena);
  };
  Selection selection(query);
  const Report report = [&](float score, int order, Position at, const Shifts& shifts) {
    const Hit hit{score, level_of(order), member.component, at.y, at.x};
    Placement placement = make_placement(chain_of(order), member.model, hit, shifts);
    if (allows(query, placement.window)) selection.add(std::move(placement));
  };
  if (query.latent) {
    score_seeds(member.scorer, levels, allowed_windows(query, component, levels), query.bounds[member.model].threshold,
                prepare, report);
  } else {
    expand(component, member.scorer, member.cascade, member.aim(query), levels, seeds, prepare, report);
  }

  std::vector<Placement> placements = selection.take();
  if (query.with_features || placements.size() > query.limit) select(query, placements);
  if (!query.with_features) return placements;
  for (Placement& placement : placements) {
    const ByteChain& chain = chains[placement.step];
    copy_features(chain, placement, [&](int level, int y, int x, float* cell) {
      if (query.latent) {
        std::copy_n(chain.levels[level].features.cell(y, x), kChannels, cell);
      } else {
        chain.maps[level].decode(y, x, cell);
      }
    });
  }
  return placements;
}

}  // namespace

std::unique_ptr<Scanner> make_cascade_scanner(std::vector<Model> models, int cell_size,
                                              const std::vector<Cascade>& cascades, const Encoders& encoders) {
  return std::make_unique<CascadeScanner>(std::move(models), cell_size, cascades, encoders);
}

}  // namespace levan
