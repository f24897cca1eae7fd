#include "detect/bank.hpp"

namespace levan {
namespace {

constexpr std::size_t kMostKeptSpectra = 1280;  // 64 MB

// The cells that tiles give responses for: all at which a block overlaps the map, and on to a whole number of tiles.
Rect tiled_area(FeatureMap features) {
  const auto end = [](int cells) { return (cells + kTile - 1) / kTileOutputs * kTileOutputs + 1 - kBlock; };
  return {1 - kBlock, 1 - kBlock, end(features.rows), end(features.cols)};
}

// Transforms the tile at (top, left); `elsewhere` stands in for the cells beyond `kept`.
void transform_tile(FeatureMap map, int top, int left, Rect kept, const float* elsewhere, float* spectrum) {
  const float* cells[kTile][kTile];
  const int first = std::max(kept.left - left, 0), end = std::min(kept.right - left, kTile);
  for (int y = 0; y < kTile; ++y) {
    std::fill_n(cells[y], kTile, elsewhere);
    if (top + y < kept.top || top + y >= kept.bottom) continue;
    for (int x = first; x < end; ++x) cells[y][x] = map.cell(top + y, left + x);
  }
  fourier_kernels().transform(cells[0], spectrum);
}

Rect cells_of(const FilterBlock& block) {
  return common({0, 0, block.filter.rows, block.filter.cols}, shifted({0, 0, kBlock, kBlock}, block.top, block.left));
}

}  // namespace

std::vector<FilterBlock> split_filter(FeatureMap filter) {
  std::vector<FilterBlock> blocks;
  for (int top = 0; top < filter.rows; top += kBlock) {
    for (int left = 0; left < filter.cols; left += kBlock) blocks.push_back({filter, top, left});
  }
  return blocks;
}

FilterBank::FilterBank(const std::vector<FilterBlock>& blocks, Arena& arena)
    : vectors_((int(blocks.size()) + lanes() - 1) / lanes()), outside_(vectors_ * lanes()) {
  static constexpr float kZeros[kChannels] = {};
  constexpr float kScale = 0.5f / (kTile * kTile);
  constexpr int kSpectrumStride = kSpectrumSize + 16;  // keeps the spectra on different cache sets
  panels_ = arena.take<float>(std::size_t(vectors_) * lanes() * kSpectrumSize);
  Scratch scratch;
  for (int first = 0; first < vectors_ * lanes(); first += kPanelVectors * lanes()) {
    scratch.rewind({});
    const int width = std::min(kPanelVectors * lanes(), vectors_ * lanes() - first);
    float* spectra = scratch.zeros<float>(std::size_t(width) * kSpectrumStride);
    for (int i = 0; i < width && first + i < int(blocks.size()); ++i) {
      const FilterBlock& block = blocks[first + i];
      const Rect cells = cells_of(block);
      transform_tile(block.filter, block.top, block.left, cells, kZeros, spectra + i * kSpectrumStride);
      for (int y = cells.top; y < cells.bottom; ++y) {
        for (int x = cells.left; x < cells.right; ++x) outside_[first + i] += block.filter.cell(y, x)[kChannels - 1];
      }
    }
    float* panel = panels_ + std::size_t(first) * kSpectrumSize;
    for (int slot = 0; slot < kSlots; ++slot) {
      for (int at = slot * 3 * kChannels, end = at + kChannels; at < end; ++at) {
        for (int i = 0; i < width; ++i) {
          const float* parts = spectra + i * kSpectrumStride + at;
          const float c = kScale * parts[kChannels], d = -kScale * parts[2 * kChannels];
          panel[at * width + i] = c;
          panel[(at + kChannels) * width + i] = d - c;
          panel[(at + 2 * kChannels) * width + i] = -(c + d);
        }
      }
    }
  }
}

Responses FilterBank::prepare(FeatureMap features, Rect area, Arena& arena) const {
  const Rect tiled = tiled_area(features);
  Responses responses{nullptr, covering(area, tiled), lanes(), vectors_};
  responses.data = arena.take<float>(std::size_t(responses.vector_stride()) * vectors_);
  for (int v = 0; v < vectors_; ++v) map_kernels().fill_frame(responses.vector(v), area, tiled, &outside_[v * lanes()]);
  return responses;
}

void FilterBank::correlate(const float* spectra, int tiles, const TileOutput* outputs, float* scratch) const {
  for (int first = 0; first < vectors_ && tiles; first += kPanelVectors) {
    TileOutput own[kTileBatch];
    for (int i = 0; i < tiles; ++i) {
      own[i] = outputs[i];
      own[i].data += first * own[i].vector_stride;
    }
    const float* panel = panels_ + std::size_t(first) * lanes() * kSpectrumSize;
    fourier_kernels().correlate(spectra, tiles, panel, std::min(kPanelVectors, vectors_ - first), own, scratch);
  }
}

Tiles::Tiles(std::vector<FeatureMap> maps, bool reused, Arena& arena) : maps_(std::move(maps)) {
  for (int map = 0; map < int(maps_.size()); ++map) {
    const Rect area = maps_[map].data ? tiled_area(maps_[map]) : Rect{};
    for (int top = area.top; top < area.bottom; top += kTileOutputs) {
      for (int left = area.left; left < area.right; left += kTileOutputs) tiles_.push_back({map, top, left});
    }
  }
  if (!reused || tiles_.size() > kMostKeptSpectra) return;
  spectra_ = arena.take<float>(tiles_.size() * kSpectrumSize);
  for (std::size_t i = 0; i < tiles_.size(); ++i) transform(tiles_[i], spectra_ + i * kSpectrumSize);
}

void Tiles::transform(const Tile& tile, float* spectrum) const {
  const FeatureMap map = maps_[tile.map];
  transform_tile(map, tile.top, tile.left, {0, 0, map.rows, map.cols}, kOutsideCell, spectrum);
}

void Tiles::correlate(const std::vector<BankResponses>& jobs, Arena& arena) const {
  const auto is_wanted = [&](const Tile& tile) {
    return std::any_of(jobs.begin(), jobs.end(), [&](const BankResponses& job) { return job.maps[tile.map].data; });
  };
  const Arena::Mark start = arena.mark();
  float* scratch = arena.take<float>(fourier_kernels().scratch_size);
  float* fresh = spectra_ ? nullptr : arena.take<float>(std::size_t(kTileBatch) * kSpectrumSize);
  for (auto next = tiles_.begin(); (next = std::find_if(next, tiles_.end(), is_wanted)) != tiles_.end();) {
    // Equal batches, since each one streams all the filters through the cache.
    const int left = int(tiles_.end() - next), batches = (left + kTileBatch - 1) / kTileBatch;
    const int size = std::min(left, ((left + batches - 1) / batches + 3) / 4 * 4);
    const int count = int(std::find_if_not(next, next + size, is_wanted) - next);
    for (int i = 0; i < count && fresh; ++i) transform(next[i], fresh + i * kSpectrumSize);
    const float* spectra = fresh ? fresh : spectra_ + (next - tiles_.begin()) * kSpectrumSize;
    for (const BankResponses& job : jobs) {
      TileOutput outputs[kTileBatch];
      for (int i = 0, run = 0; i <= count; ++i) {
        if (const Responses* map = i < count ? &job.maps[next[i].map] : nullptr; map && map->data) {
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

}  // namespace levan
