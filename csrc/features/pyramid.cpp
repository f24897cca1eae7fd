#include "features/pyramid.hpp"

#include "features/resize.hpp"

namespace levan {
namespace {

struct Stage {
  Resizer resizer;
  HogStream hog;
};

// Passes each new band down the stages at once, so that no stage needs more than a ring of rows.
void drain(Stage* stage, Stage* end, int input_rows) {
  while (stage != end && stage->resizer.advance(input_rows)) {
    stage->hog.advance(stage->resizer.rows_done());
    drain(stage + 1, end, stage->resizer.rows_done());
  }
}

// outputs[k] are the maps of the image resized by `scale` and then halved k times.
void compute(const Image& image, double scale, const std::vector<std::vector<HogStream::Output>>& outputs,
             Arena& arena) {
  const Arena::Mark start = arena.mark();
  std::vector<Stage> stages;
  for (const auto& maps : outputs) {
    const Resizer resizer =
        stages.empty() ? Resizer(image, scale, arena) : Resizer(stages.back().resizer.output(), 0.5, arena);
    stages.push_back({resizer, HogStream(resizer.output(), maps, arena)});
  }
  drain(stages.data(), stages.data() + stages.size(), rows_of(image));
  arena.rewind(start);
}

}  // namespace

std::vector<Level> plan_chain(int rows, int cols, PyramidShape shape, int chain) {
  const double steps =
      std::floor(std::log(std::min(rows, cols) / (5.0 * shape.cell_size)) / std::log(level_step(shape)));
  const double scale = chain_scale(shape, chain);
  std::vector<Level> levels;
  rows = scaled_length(rows, scale), cols = scaled_length(cols, scale);
  for (int octave = shape.extra_octave ? -1 : 0; octave <= 1 || chain + (octave - 1) * shape.interval <= steps;
       ++octave) {
    if (octave > 1) rows = scaled_length(rows, 0.5), cols = scaled_length(cols, 0.5);
    const int size = cell_size_at(shape, octave);
    levels.push_back(
        {octave, std::ldexp(scale, 1 - octave), {nullptr, feature_length(rows, size), feature_length(cols, size)}});
  }
  return levels;
}

void compute_chain(const Image& image, PyramidShape shape, int chain, const std::vector<Level>& levels, Arena& arena) {
  std::vector<std::vector<HogStream::Output>> outputs;
  for (const Level& level : levels) {
    if (!level.features.data || !level.features.size()) continue;
    outputs.resize(std::max(level.octave, 1));
    outputs.back().push_back({cell_size_at(shape, level.octave), level.features});
  }
  compute(image, chain_scale(shape, chain), outputs, arena);
}

void compute_hog(const Image& image, int cell_size, FeatureMap features, Arena& arena) {
  if (features.size()) compute(image, 1, {{{cell_size, features}}}, arena);
}

}  // namespace levan
