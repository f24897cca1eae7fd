// Filters prepared once for correlation in the frequency domain, and the tiles that they are correlated with.
#pragma once
#include <vector>

#include "detect/fft/fourier_kernels.hpp"
#include "detect/fft/responses.hpp"
#include "features/hog.hpp"

namespace levan {

// At most 6x6 cells of a filter, from (top, left) on. A larger filter's response is the sum of its blocks' responses.
struct FilterBlock {
  FeatureMap filter;
  int top, left;
};
Rect cells_of(const FilterBlock& block);
std::vector<FilterBlock> split_filter(FeatureMap filter);

// A feature map, and the cells for which its tiles give responses.
struct TiledMap {
  // The tiles cover those cells of `wanted` at which a block overlaps the map.
  TiledMap(FeatureMap features, Rect wanted);

  FeatureMap features;
  Rect area;
};

// `Number` is float, or std::int16_t for rough responses on HOG.
template <class Number>
class FilterBank {
 public:
  FilterBank() = default;
  // The spectra are kept in `arena`; the filters need not outlive the call.
  FilterBank(const std::vector<FilterBlock>& blocks, Arena& arena);

  int lanes() const { return fourier_kernels().lanes; }
  int vectors() const { return vectors_; }

  // Room for the responses on `map` over `area`, with those that see no feature at all filled in.
  Responses prepare(const TiledMap& map, Rect area, Arena& arena) const;

  void correlate(const Number* spectra, int tiles, const TileOutput* outputs, float* scratch) const;

 private:
  int vectors_ = 0;
  Number* panels_ = nullptr;
  std::vector<float> units_;
  std::vector<float> outside_;  // each block's response to cells that are all outside the map
};

// A bank, and its responses on each of several feature maps; null data leaves a map out.
template <class Number>
struct BankResponses {
  const FilterBank<Number>* bank;
  std::vector<Responses> maps;
};

template <class Number>
class Tiles {
 public:
  // Maps without data are left out. If `reused`, spectra are kept for all calls of correlate, memory allowing.
  Tiles(std::vector<TiledMap> maps, bool reused, Arena& arena);

  const TiledMap& map(std::size_t index) const { return maps_[index]; }

  void correlate(const std::vector<BankResponses<Number>>& jobs, Arena& arena) const;

 private:
  struct Tile {
    int map, top, left;
  };
  void transform(const Tile& tile, Number* spectrum) const;

  std::vector<TiledMap> maps_;
  std::vector<Tile> tiles_;
  Number* spectra_ = nullptr;
};

}  // namespace levan
