#include "detect/fft/bank.hpp"

#include <cmath>
#include <type_traits>

namespace levan {
namespace {

constexpr std::size_t kMostKeptBytes = 64 << 20;     // of spectra
constexpr int kSpectrumStride = kSpectrumSize + 16;  // keeps filters' spectra on different cache sets
constexpr float kInverseScale = 0.5f / (kTile * kTile);

template <class Number>
const SpectralKernels<Number>& kernels() {
  return fourier_kernels();
}

// Transforms the tile at (top, left); `elsewhere` stands in for the cells beyond `kept`.
template <class Number>
void transform_tile(FeatureMap map, int top, int left, Rect kept, const float* elsewhere, Number* spectrum) {
  const float* cells[kTile][kTile];
  const int first = std::max(kept.left - left, 0), end = std::min(kept.right - left, kTile);
  for (int y = 0; y < kTile; ++y) {
    std::fill_n(cells[y], kTile, elsewhere);
    if (top + y < kept.top || top + y >= kept.bottom) continue;
    for (int x = first; x < end; ++x) cells[y][x] = map.cell(top + y, left + x);
  }
  kernels<Number>().transform(cells[0], spectrum);
}

// The most by which a filter's spectrum can be multiplied for its terms to fit 16 bits, and their sums 32.
float largest_scale(const float* spectrum) {
  constexpr float kLargestTerm = 32000, kLargestSum = 2e9f, kLargestSignal = kShortScale * kTile * kTile;
  float terms[kChannels] = {}, most = 1e-20f;
  for (const float* slot = spectrum; slot != spectrum + kSpectrumSize; slot += 3 * kChannels) {
    float sum = 0;
    for (int i = 0; i < kChannels; ++i) {
      const float term = std::abs(slot[kChannels + i]) + std::abs(slot[2 * kChannels + i]);
      terms[i] = std::max(terms[i], term), sum += term;
    }
    most = std::max(most, sum);
  }
  return std::min(kLargestTerm / std::max(*std::max_element(terms, terms + kChannels), 1e-20f),
                  kLargestSum / kLargestSignal / most);
}

// Rounds to the nearest, if to an integer.
template <class Number>
Number nearest(float value) {
  return Number(std::is_integral_v<Number> ? (value + 0x1.8p23f) - 0x1.8p23f : value);
}

// Lays the scaled spectra of `width` filters out as FilterPanel describes.
template <class Number>
void pack_panel(const float* spectra, const float* scales, int width, Number* panel) {
  constexpr int kLane = 4 / sizeof(Number);  // channels that share a lane
  const int plane = kChannels * width;
  for (int slot = 0; slot < kSlots; ++slot) {
    for (int at = slot * 3 * kChannels, end = at + kChannels; at < end; ++at) {
      for (int filter = 0; filter < width; ++filter) {
        const float* planes = spectra + filter * kSpectrumStride + at;
        const Number real = nearest<Number>(scales[filter] * planes[kChannels]);
        const Number imaginary = nearest<Number>(-scales[filter] * planes[2 * kChannels]);  // of the conjugate
        Number* terms = panel + (at / kLane * width + filter) * kLane + at % kLane;
        terms[0] = real;
        terms[plane] = Number(imaginary - real);
        terms[2 * plane] = Number(-(real + imaginary));
      }
    }
  }
}

}  // namespace

TiledMap::TiledMap(FeatureMap map, Rect wanted) : features(map) {
  // Tiles lie on one grid whatever is wanted, so that rough responses are always rounded alike.
  constexpr int kOrigin = 1 - kBlock;
  const auto snap_down = [](int cell) { return (cell - kOrigin) / kTileOutputs * kTileOutputs + kOrigin; };
  const auto snap_up = [&](int cell) { return snap_down(cell + kTileOutputs - 1); };
  const Rect cells = intersection(wanted, {kOrigin, kOrigin, map.rows, map.cols});
  area = {snap_down(cells.top), snap_down(cells.left), snap_up(cells.bottom), snap_up(cells.right)};
}

Rect cells_of(const FilterBlock& block) {
  return intersection({0, 0, block.filter.rows, block.filter.cols},
                      shifted({0, 0, kBlock, kBlock}, block.top, block.left));
}

std::vector<FilterBlock> split_filter(FeatureMap filter) {
  std::vector<FilterBlock> blocks;
  for (int top = 0; top < filter.rows; top += kBlock) {
    for (int left = 0; left < filter.cols; left += kBlock) blocks.push_back({filter, top, left});
  }
  return blocks;
}

template <class Number>
FilterBank<Number>::FilterBank(const std::vector<FilterBlock>& blocks, Arena& arena)
    : vectors_((int(blocks.size()) + lanes() - 1) / lanes()), units_(vectors_ * lanes()), outside_(units_.size()) {
  static constexpr float kZeros[kChannels] = {};
  constexpr bool kIsRough = std::is_integral_v<Number>;
  panels_ = arena.take<Number>(std::size_t(vectors_) * lanes() * kSpectrumSize);
  Scratch scratch;
  for (int first = 0; first < vectors_ * lanes(); first += kPanelVectors * lanes()) {
    scratch.rewind({});
    const int width = std::min(kPanelVectors * lanes(), vectors_ * lanes() - first);
    float* spectra = scratch.zeros<float>(std::size_t(width) * kSpectrumStride);
    float* scales = scratch.zeros<float>(width);
    for (int i = 0; i < width && first + i < int(blocks.size()); ++i) {
      const FilterBlock& block = blocks[first + i];
      const Rect cells = cells_of(block);
      transform_tile(block.filter, block.top, block.left, cells, kZeros, spectra + i * kSpectrumStride);
      scales[i] = kIsRough ? largest_scale(spectra + i * kSpectrumStride) : 1;
      units_[first + i] = kInverseScale / scales[i] / (kIsRough ? kShortScale : 1);
      for (int y = cells.top; y < cells.bottom; ++y) {
        for (int x = cells.left; x < cells.right; ++x) outside_[first + i] += block.filter.cell(y, x)[kChannels - 1];
      }
    }
    pack_panel(spectra, scales, width, panels_ + std::size_t(first) * kSpectrumSize);
  }
}

template <class Number>
Responses FilterBank<Number>::prepare(const TiledMap& map, Rect area, Arena& arena) const {
  const Rect tiled = map.area;
  Responses responses{nullptr, covering(area, tiled), lanes(), vectors_};
  responses.data = arena.take<float>(std::size_t(responses.vector_stride()) * vectors_);
  for (int v = 0; v < vectors_; ++v) map_kernels().fill_frame(responses.vector(v), area, tiled, &outside_[v * lanes()]);
  return responses;
}

template <class Number>
void FilterBank<Number>::correlate(const Number* spectra, int tiles, const TileOutput* outputs, float* scratch) const {
  for (int first = 0; first < vectors_ && tiles; first += kPanelVectors) {
    TileOutput panel_outputs[kTileBatch];
    for (int i = 0; i < tiles; ++i) {
      panel_outputs[i] = outputs[i];
      panel_outputs[i].data += first * panel_outputs[i].vector_stride;
    }
    const FilterPanel<Number> panel{panels_ + std::size_t(first) * lanes() * kSpectrumSize, &units_[first * lanes()],
                                    std::min(kPanelVectors, vectors_ - first)};
    kernels<Number>().correlate(spectra, tiles, panel, panel_outputs, scratch);
  }
}

template <class Number>
Tiles<Number>::Tiles(std::vector<TiledMap> maps, bool reused, Arena& arena) : maps_(std::move(maps)) {
  for (int map = 0; map < int(maps_.size()); ++map) {
    const Rect area = maps_[map].features.data ? maps_[map].area : Rect{};
    for (int top = area.top; top < area.bottom; top += kTileOutputs) {
      for (int left = area.left; left < area.right; left += kTileOutputs) tiles_.push_back({map, top, left});
    }
  }
  if (!reused || tiles_.size() * kSpectrumSize * sizeof(Number) > kMostKeptBytes) return;
  spectra_ = arena.take<Number>(tiles_.size() * kSpectrumSize);
  for (std::size_t i = 0; i < tiles_.size(); ++i) transform(tiles_[i], spectra_ + i * kSpectrumSize);
}

template <class Number>
void Tiles<Number>::transform(const Tile& tile, Number* spectrum) const {
  const FeatureMap map = maps_[tile.map].features;
  transform_tile(map, tile.top, tile.left, {0, 0, map.rows, map.cols}, kOutsideCell, spectrum);
}

template <class Number>
void Tiles<Number>::correlate(const std::vector<BankResponses<Number>>& jobs, Arena& arena) const {
  const auto is_wanted = [&](const Tile& tile) {
    return std::any_of(jobs.begin(), jobs.end(), [&](const auto& job) { return job.maps[tile.map].data; });
  };
  const Arena::Mark start = arena.mark();
  float* scratch = arena.take<float>(fourier_kernels().scratch_size);
  Number* fresh = spectra_ ? nullptr : arena.take<Number>(std::size_t(kTileBatch) * kSpectrumSize);
  for (auto next = tiles_.begin(); (next = std::find_if(next, tiles_.end(), is_wanted)) != tiles_.end();) {
    // Equal batches, since each one streams all the filters through the cache.
    const int left = int(tiles_.end() - next), batches = (left + kTileBatch - 1) / kTileBatch;
    const int equal_share = (left + batches - 1) / batches;
    const int size = std::min(left, (equal_share + kTilesAtOnce - 1) / kTilesAtOnce * kTilesAtOnce);
    const int count = int(std::find_if_not(next, next + size, is_wanted) - next);
    for (int i = 0; i < count && fresh; ++i) transform(next[i], fresh + i * kSpectrumSize);
    const Number* spectra = fresh ? fresh : spectra_ + (next - tiles_.begin()) * kSpectrumSize;
    for (const auto& job : jobs) {
      TileOutput outputs[kTileBatch];
      for (int i = 0, run = 0; i <= count; ++i) {
        // Each run of tiles that this job wants is correlated when it ends.
        const Responses* map = i < count ? &job.maps[next[i].map] : nullptr;
        if (map && map->data) {
          outputs[run++] = {map->at(0, next[i].top, next[i].left), map->row_stride(), map->vector_stride()};
        } else {
          job.bank->correlate(spectra + (i - run) * kSpectrumSize, run, outputs, scratch);
          run = 0;
        }
      }
    }
    next += count;
  }
  arena.rewind(start);
}

template class FilterBank<float>;
template class FilterBank<std::int16_t>;
template class Tiles<float>;
template class Tiles<std::int16_t>;

}  // namespace levan
