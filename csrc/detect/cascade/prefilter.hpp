// Finds the few windows that are worth scoring, from linear estimates of each component's score.
//
// The coarse estimate, on projected patches, is taken at every second window, as on a chequerboard. Near its peaks
// the fine estimate is taken on projected cells, and climbed to its peak.
#pragma once
#include <vector>

#include "detect/cascade/projection.hpp"

namespace levan {

class Prefilter {
 public:
  // What is asked of one component on one level.
  struct Search {
    Rect area;     // of the root's top left cell
    float excess;  // of the goal over the mean score
  };

  Prefilter(const std::vector<Cascade>& cascades, Arena& arena);

  // Is given a component's index and its peaks, if it has any.
  using Report = std::function<void(int, const std::vector<Position>&)>;

  // Finds each component's peaks that pass. Windows that are centred well outside the level are not tried.
  void run(const Projector& projector, const ByteMap& roots, const ByteMap& parts, const std::vector<Search>& searches,
           const Checkpoint& checkpoint, Arena& arena, const Report& report) const;

 private:
  struct Entry {
    Cascade cascade;
    ByteFilter fine;
    float fine_at_zero;
    Position lead;  // how many cells before the root the coarse filter starts
  };
  // Components whose coarse filters share a panel.
  struct Group {
    Panel panel;
    std::vector<int> members;
  };
  // A search as it is carried out.
  struct Task {
    Rect area;
    float bar;  // for the fine estimate
  };

  // Where a group's panel must be applied.
  Rect panel_area(const Group& group, const std::vector<Task>& tasks) const;
  // Lists the positions that pass for each lane.
  void pass_coarse(const Group& group, const std::vector<Task>& tasks, const ProjectedMap& patches, Arena& arena,
                   std::vector<Position>* positions) const;

  std::vector<Entry> entries_;
  std::vector<Group> groups_;
};

}  // namespace levan
