#include "solve/descent.hpp"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <limits>
#include <random>

#include "solve/vectors.hpp"

namespace levan {
namespace {

constexpr double kRound = 0.01;  // the fraction of the gap that is left when all examples are next checked
constexpr double kMargin = 1.5;  // in mean violations: how far from mattering an example is when it is set aside
constexpr double kNear = 0.3;    // in margins: who is visited first when labels have been revised
constexpr int kEarlySweeps = 30;
constexpr double kInfinity = std::numeric_limits<double>::infinity();

struct Interrupted {};

struct Example {
  std::size_t index;
  double label, dual;
  double gradient = 0;
  double square = -1;  // |x|^2, computed when first needed
};

// The examples that share a slack; the first `n_active` are being visited. The unspent part of the cost acts as the
// dual of one more member, with no features and no gradient, so that every step moves weight between two members.
struct Group {
  Example* members;
  std::size_t size, n_active;
  double cost, unspent;
};

// The pair of members that breaks optimality most; null stands for the unspent cost.
struct Violation {
  Example *taker = nullptr, *giver = nullptr;
  double highest = 0;  // of all gradients
  double lowest = 0;   // of the gradients of members with weight to give
  double gap = 0;      // the group's share of the duality gap
};

Violation find_violation(const Group& group) {
  Violation found;
  if (group.unspent <= 0) found.lowest = kInfinity;
  for (Example* member = group.members; member != group.members + group.n_active; ++member) {
    if (member->gradient > found.highest) found.highest = member->gradient, found.taker = member;
    if (member->dual > 0 && member->gradient < found.lowest) found.lowest = member->gradient, found.giver = member;
    found.gap -= member->dual * member->gradient;
  }
  found.gap += group.cost * found.highest;
  return found;
}

// Sets aside the members that have no weight and are more than `margin` from getting any. False if no choice remains.
bool shrink(Group& group, double lowest, double margin) {
  for (std::size_t i = 0; i < group.n_active;) {
    Example& member = group.members[i];
    if (member.dual == 0 && member.gradient < lowest - margin) {
      std::swap(member, group.members[--group.n_active]);
    } else {
      ++i;
    }
  }
  return group.n_active + (group.unspent > 0 || lowest <= margin) > 1;
}

class Descent {
 public:
  Descent(Space& space, Examples arrays, Stopping stopping, std::uint64_t seed)
      : space_(space), arrays_(arrays), stopping_(stopping), random_(seed), groups_(arrays.n_groups) {
    examples_.reserve(space.size);
    for (std::size_t i = 0; i < space.size; ++i) {
      examples_.push_back({i, double(arrays.labels[i]), std::max(0.0, arrays.duals[i])});
    }
    const auto group_of = [&](const Example& example) {
      return arrays.groups ? std::size_t(arrays.groups[example.index]) : example.index;
    };
    if (arrays.groups) {
      std::stable_sort(examples_.begin(), examples_.end(),
                       [&](const Example& a, const Example& b) { return group_of(a) < group_of(b); });
    }
    for (Example& example : examples_) {
      Group& group = groups_[group_of(example)];
      if (group.size++ == 0) group.members = &example, group.cost = arrays.costs[example.index];
    }
  }

  Outcome run(const std::function<bool()>& revise) {
    Outcome outcome{};
    try {
      for (Group& group : groups_) start(group);
      outcome.converged = solve(outcome);
      while (revise && revise()) {
        active_.clear();
        for (Group& group : groups_) restart(group);
        // Those that were near their margins absorb most of the change, before all are scored again.
        margin_ = kNear;
        for (int i = 0; i < kEarlySweeps && sweep() > 0.5 * stopping_.tolerance * outcome.dual; ++i) {
          ++outcome.epochs, outcome.passes += double(active_.size()) / double(groups_.size());
        }
        outcome.converged &= solve(outcome);
      }
    } catch (const Interrupted&) {
      // The caller, who asked for the stop, discards the outcome.
    }
    for (const Example& example : examples_) arrays_.duals[example.index] = example.dual;
    space_.finish();
    return outcome;
  }

 private:
  bool solve(Outcome& outcome) {
    const Outcome before = outcome;
    const auto may_go_on = [&] {
      return outcome.epochs - before.epochs < stopping_.max_epochs &&
             outcome.passes - before.passes < stopping_.max_passes;
    };
    ++outcome.rounds;
    for (double last_lag = kInfinity; !check(outcome);) {
      if (!may_go_on() || !std::isfinite(outcome.dual)) return false;
      const bool is_held_up = space_.lag() > stopping_.tolerance * outcome.primal / 2 && space_.lag() > last_lag / 4;
      if (is_held_up) {
        space_.hurry();
        for (Example& example : examples_) example.square = -1;
      }
      if (outcome.epochs > before.epochs) last_lag = space_.lag();
      // The first sweeps stop early, since examples that were set aside are likely to come back.
      const double goal = std::max(0.5 * stopping_.tolerance * outcome.dual, kRound * (outcome.primal - outcome.dual));
      do ++outcome.epochs, outcome.passes += double(active_.size() + 1) / double(groups_.size() + 1);
      while (sweep() > goal && may_go_on());
    }
    return true;
  }

  // Makes a group's starting duals feasible and adds them to the weights.
  void start(Group& group) {
    double spent = 0;
    for (std::size_t i = 0; i < group.size; ++i) spent += group.members[i].dual;
    group.unspent = std::max(0.0, group.cost - spent);
    for (std::size_t i = 0; i < group.size; ++i) {
      Example& member = group.members[i];
      if (spent > group.cost) member.dual *= group.cost / spent;
      if (member.dual > 0) add(member, member.dual);
    }
  }

  // Takes the members whose labels were revised out of the weights, and fits the duals to the revised cost.
  void restart(Group& group) {
    const double cost = arrays_.costs[group.members->index];
    const double kept = cost < group.cost - group.unspent ? cost / (group.cost - group.unspent) : 1;
    group.unspent = group.cost = cost, group.n_active = group.size;
    bool is_near = false;
    for (Example* member = group.members; member != group.members + group.size; ++member) {
      const double label = arrays_.labels[member->index], dual = label == member->label ? kept * member->dual : 0;
      if (dual != member->dual) add(*member, dual - member->dual);
      is_near |= label != member->label || member->gradient > -kNear;
      member->dual = dual, member->label = label, group.unspent = std::max(0.0, group.unspent - dual);
    }
    if (is_near && cost > 0) active_.push_back(&group);
  }

  // Scores every example, measures the true gap and chooses the groups to visit. True if the gap is small enough.
  bool check(Outcome& outcome) {
    for (std::size_t i = 0; i < examples_.size(); ++i) {
      arrays_.scores[examples_[i].index] = score(examples_[i], examples_[std::min(i + 1, examples_.size() - 1)]);
    }
    double primal = 0.5 * space_.square_norm(), gap = space_.lag();
    Spread spread;
    for (Group& group : groups_) {
      group.n_active = group.size;
      const Violation found = find_violation(group);
      primal += group.cost * found.highest;
      gap += found.gap;
      spread.add(found);
    }
    margin_ = kMargin * spread.mean();
    active_.clear();
    for (Group& group : groups_) {
      if (group.cost > 0 && shrink(group, find_violation(group).lowest, margin_)) active_.push_back(&group);
    }
    outcome.primal = primal, outcome.dual = primal - gap;
    ++outcome.passes;
    return gap <= stopping_.tolerance * primal && std::isfinite(primal);
  }

  // One step in each active group, in random order. Returns the sum of the gaps met on the way.
  double sweep() {
    // Not std::shuffle, whose result differs between standard libraries.
    for (std::size_t i = active_.size(); i > 1; --i) std::swap(active_[i - 1], active_[random_() % i]);
    double gap = 0;
    Spread spread;
    std::size_t n_kept = 0;
    for (std::size_t k = 0; k < active_.size(); ++k) {
      Group& group = *active_[k];
      // Each link from a group to its features is fetched a step before the next.
      const auto ahead = [&](std::size_t steps) { return active_[std::min(k + steps, active_.size() - 1)]; };
      kernels_.prefetch(ahead(4)), kernels_.prefetch(ahead(3)->members), space_.expect(ahead(2)->members->index);
      const Example& following = *ahead(1)->members;
      for (std::size_t i = 0; i < group.n_active; ++i) {
        score(group.members[i], i + 1 < group.n_active ? group.members[i + 1] : following);
      }
      const Violation found = find_violation(group);
      gap += found.gap;
      spread.add(found);
      if (found.highest > found.lowest) step(group, found);
      if (found.highest > found.lowest || shrink(group, found.lowest, margin_)) active_[n_kept++] = &group;
    }
    active_.resize(n_kept);
    margin_ = kMargin * spread.mean();
    space_.catch_up();
    return gap;
  }

  // Clipping only flattens the dual, so the step that is best without the bounds is still an ascent.
  void step(Group& group, const Violation& found) {
    Example *taker = found.taker, *giver = found.giver;
    double curvature = square(taker) + square(giver);
    if (taker && giver) curvature -= 2 * taker->label * giver->label * space_.product(taker->index, giver->index);
    double& given = giver ? giver->dual : group.unspent;
    const double slope = found.highest - found.lowest;
    const double moved = slope >= curvature * given ? given : slope / curvature;
    given -= moved;
    (taker ? taker->dual : group.unspent) += moved;
    if (taker) add(*taker, moved);
    if (giver) add(*giver, -moved);
  }

  float score(Example& example, const Example& next) {
    const float score = space_.score(example.index, next.index);
    example.gradient = 1 - example.label * score;
    poll();
    return score;
  }

  void add(const Example& example, double dual) {
    space_.add(example.index, float(dual * example.label));
    poll();
  }

  double square(Example* example) {
    if (example && example->square < 0) example->square = space_.product(example->index, example->index);
    return example ? example->square : 0;
  }

  // Reads the clock once in some millions of features, and asks about an interrupt ten times a second.
  void poll() {
    if ((work_ += space_.width + 64) < (1 << 22)) return;
    work_ = 0;
    const auto now = std::chrono::steady_clock::now();
    if (now - asked_ < std::chrono::milliseconds(100)) return;
    asked_ = now;
    if (stopping_.interrupted()) throw Interrupted{};
  }

  // The mean size of the violations, which is about how far gradients will still move.
  struct Spread {
    double sum = 0, count = 0;
    void add(const Violation& found) {
      if (found.highest > found.lowest) sum += found.highest - found.lowest, ++count;
    }
    double mean() const { return count ? sum / count : 0; }
  };

  const VectorKernels& kernels_ = vector_kernels();
  Space& space_;
  Examples arrays_;
  Stopping stopping_;
  std::mt19937_64 random_;
  std::vector<Example> examples_;  // sorted by group
  std::vector<Group> groups_;
  std::vector<Group*> active_;
  double margin_ = 0;
  std::size_t work_ = 0;
  std::chrono::steady_clock::time_point asked_ = std::chrono::steady_clock::now();
};

}  // namespace

Outcome descend(Space& space, Examples examples, Stopping stopping, std::uint64_t seed,
                const std::function<bool()>& revise) {
  return Descent(space, examples, stopping, seed).run(revise);
}

}  // namespace levan
