#include "codebook/saliency.hpp"

#include <algorithm>
#include <numeric>

#include "codebook/colour.hpp"

namespace levan {
namespace {

constexpr int kMostSegments = 200;
constexpr float kLooseness = 60;  // in units of L*a*b* times pixels: the larger, the larger the segments
constexpr int kLevels = 256;      // of an edge's weight, in halves of a unit
constexpr int kWhole = 1 << 14;   // what a histogram sums to

// Graph-based segmentation (Felzenszwalb and Huttenlocher, 2004). Returns each pixel's segment, numbered from 0.
std::vector<int> segment(const std::vector<Lab>& colours, int cols) {
  const int size = int(colours.size());
  std::vector<std::pair<int, int>> edges[kLevels];
  const auto link = [&](int i, int j) {
    const Lab p = colours[i], q = colours[j];
    const float light = p.lightness - q.lightness, a = p.a - q.a, b = p.b - q.b;
    edges[std::min(int(2 * std::sqrt(light * light + a * a + b * b)), kLevels - 1)].emplace_back(i, j);
  };
  for (int i = 0; i < size; ++i) {
    if ((i + 1) % cols) link(i, i + 1);
    if (i + cols < size) link(i, i + cols);
  }
  std::vector<int> parents(size), areas(size, 1), labels(size, -1);
  std::vector<float> limits(size, kLooseness);
  std::iota(parents.begin(), parents.end(), 0);
  const auto root = [&](int i) {
    while (parents[i] != i) i = parents[i] = parents[parents[i]];
    return i;
  };
  const int least_area = size / kMostSegments + 1;
  for (const bool absorbs_small : {false, true}) {
    for (int level = 0; level < kLevels; ++level) {
      const float weight = float(level) / 2;
      for (const auto& edge : edges[level]) {
        int i = root(edge.first), j = root(edge.second);
        if (i == j) continue;
        if (areas[i] < areas[j]) std::swap(i, j);
        if (absorbs_small ? areas[j] >= least_area : weight > std::min(limits[i], limits[j])) continue;
        parents[j] = i, areas[i] += areas[j], limits[i] = weight + kLooseness / float(areas[i]);
      }
    }
  }
  for (int i = 0, count = 0; i < size; ++i) {
    int& label = labels[root(i)];
    if (label < 0) label = count++;
    labels[i] = label;
  }
  return labels;
}

// Each pixel's bin of an 8 x 16 x 16 histogram, with the bins in use numbered from 0.
std::vector<int> bin_colours(const std::vector<Lab>& colours) {
  const auto bin = [](float position, int count) { return std::clamp(int(position), 0, count - 1); };
  std::vector<int> numbers(8 * 16 * 16, -1), bins;
  int count = 0;
  for (const Lab& lab : colours) {
    int& number =
        numbers[bin(lab.lightness / 12.5f, 8) * 256 + bin(lab.a / 14 + 8.5f, 16) * 16 + bin(lab.b / 14 + 8.5f, 16)];
    if (number < 0) number = count++;
    bins.push_back(number);
  }
  return bins;
}

}  // namespace

Composition::Composition(const std::uint8_t* pixels, int rows, int cols) : rows_(rows), cols_(cols) {
  std::vector<Lab> colours(std::size_t(rows) * cols);
  for (Lab& lab : colours) lab = LabTable::get()(pixels[0], pixels[1], pixels[2]), pixels += 3;
  const std::vector<int> labels = segment(colours, cols);
  const std::size_t count = std::size_t(*std::max_element(labels.begin(), labels.end())) + 1, line = (cols + 1) * count;
  segments_.resize(count), spare_.resize(count), areas_.resize((rows + 1) * line);
  for (int y = 0; y < rows; ++y) {
    std::vector<std::uint16_t> run(count);
    for (int x = 0; x < cols; ++x) {
      const int label = labels[y * cols + x];
      Segment& own = segments_[label];
      ++own.area, ++run[label], own.x += float(x) + 0.5f, own.y += float(y) + 0.5f;
      own.left = std::min(own.left, x), own.right = std::max(own.right, x);
      own.top = std::min(own.top, y), own.bottom = y;
      std::uint16_t* above = &areas_[y * line + (x + 1) * count];
      for (std::size_t s = 0; s < count; ++s) above[line + s] = above[s] + run[s];
    }
  }
  for (Segment& own : segments_) own.x /= float(own.area), own.y /= float(own.area);
  rank_sources(labels, bin_colours(colours));
}

// Composing one segment from another costs (1 - distance) * unlike + distance. `unlike` is one less the intersection of
// their histograms, and `distance` is Hausdorff's between their bounding boxes, as a share of the image's longer side.
void Composition::rank_sources(const std::vector<int>& labels, const std::vector<int>& colours) {
  const std::size_t count = segments_.size(), bins = std::size_t(*std::max_element(colours.begin(), colours.end())) + 1;
  std::vector<int> tallies(count * bins);
  for (std::size_t i = 0; i < labels.size(); ++i) ++tallies[labels[i] * bins + colours[i]];
  std::vector<std::int16_t> shares(tallies.size());
  for (std::size_t i = 0; i < shares.size(); ++i) {
    if (tallies[i]) shares[i] = std::int16_t(tallies[i] * kWhole / segments_[i / bins].area);
  }
  sources_.resize(count * count);
  for (std::size_t i = 0; i < count; ++i) {
    for (std::size_t j = 0; j <= i; ++j) {
      std::int16_t common = 0;
      for (std::size_t k = 0; k < bins; ++k) common += std::min(shares[i * bins + k], shares[j * bins + k]);
      const Segment &p = segments_[i], &q = segments_[j];
      const int apart = std::max({std::abs(p.left - q.left), std::abs(p.right - q.right), std::abs(p.top - q.top),
                                  std::abs(p.bottom - q.bottom)});
      const float distance = float(apart) / float(std::max(rows_, cols_)), unlike = 1 - float(common) / kWhole;
      const float cost = (1 - distance) * unlike + distance;
      sources_[i * count + j] = {cost, int(j)}, sources_[j * count + i] = {cost, int(i)};
    }
  }
  for (auto row = sources_.begin(); row != sources_.end(); row += std::ptrdiff_t(count)) {
    std::stable_sort(row, row + std::ptrdiff_t(count), [](Source a, Source b) { return a.cost < b.cost; });
  }
}

// A segment's outside part composes its inside part for nothing. What is left is filled greedily, from the window's
// centre outwards, and costs 1 once the outside is used up.
float Composition::saliency(const std::int32_t* window) {
  const std::size_t count = segments_.size();
  const auto corner = [&](int x, int y) { return &areas_[(std::size_t(window[y]) * (cols_ + 1) + window[x]) * count]; };
  const std::uint16_t *a = corner(0, 1), *b = corner(2, 1), *c = corner(0, 3), *d = corner(2, 3);
  const float x = float(window[0] + window[2]) / 2, y = float(window[1] + window[3]) / 2;
  needy_.clear();
  for (std::size_t s = 0; s < count; ++s) {
    const Segment& own = segments_[s];
    spare_[s] = own.area - 2 * (d[s] - c[s] - b[s] + a[s]);
    if (spare_[s] < 0) needy_.push_back({(own.x - x) * (own.x - x) + (own.y - y) * (own.y - y), int(s)});
  }
  std::sort(needy_.begin(), needy_.end(),
            [](Source p, Source q) { return p.cost != q.cost ? p.cost < q.cost : p.segment < q.segment; });
  float total = 0;
  for (const Source& each : needy_) {
    int needed = -spare_[each.segment];
    const Source* source = &sources_[each.segment * count];
    for (const Source* end = source + count; source != end && needed; ++source) {
      const int taken = std::clamp(spare_[source->segment], 0, needed);
      spare_[source->segment] -= taken, needed -= taken, total += float(taken) * source->cost;
    }
    total += float(needed);
  }
  return total / float((window[2] - window[0]) * (window[3] - window[1]));
}

}  // namespace levan
