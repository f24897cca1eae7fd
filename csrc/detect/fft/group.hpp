// Scores of components: rough ones at every position of a chain, and exact ones where those leave a chance.
#pragma once
#include <vector>

#include "detect/fft/bank.hpp"
#include "detect/fft/direct.hpp"
#include "detect/fft/distance_transform.hpp"
#include "detect/model.hpp"

namespace levan {

// Some components of one model, few enough that their spectra and responses stay in cache.
class ComponentGroup {
 public:
  using Number = std::int16_t;

  // The rough scores and part responses with roots on one level.
  struct Scores {
    std::vector<ScoreMap> components;  // by the root's top left cell; no data for a component that was left out
    Responses parts;
  };

  // Takes as many components from `first` on as suit one group. The model must outlive it.
  ComponentGroup(const Model& model, int first, Arena& arena);

  int first() const { return first_; }
  int size() const { return int(first_parts_.size()); }
  const Component& component(int index) const { return model_->components()[first_ + index]; }
  // The error allowed for in a rough score.
  float error_margin() const { return error_margin_; }

  // Scores the group's component c with its root in areas[l * size() + c] of levels[l]; parts lie on the level before.
  std::vector<Scores> score(const std::vector<Level>& levels, const std::vector<Rect>& areas,
                            const Tiles<Number>& tiles, Arena& arena) const;

  // The exact score of a window whose rough score is finite, and the shifts of its parts. Ties go left, then up.
  // `component` counts from the group's first, and `level[-1]` holds the parts.
  float rescore(const Level* level, const Scores& scores, int component, int y, int x, Shift* shifts) const;

 private:
  struct RootBlock {
    int component, top, left;
  };

  const Model* model_;
  int first_;
  std::vector<int> first_parts_;
  std::vector<RootBlock> root_blocks_;
  FilterBank<Number> roots_, parts_;
  std::vector<DirectFilter> direct_roots_, direct_parts_;
  float error_margin_ = 0;
  DistanceTransform transform_;
};

}  // namespace levan
