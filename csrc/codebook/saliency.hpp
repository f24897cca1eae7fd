// Window saliency by composition (Feng, Wei, Tao, Zhang and Sun, 2011): a window is salient if it is costly to put
// together from the rest of the image.
#pragma once
#include <cstdint>
#include <vector>

namespace levan {

constexpr int kMaxSaliencyPixels = 1 << 15;  // areas are counted in 16 bits

class Composition {
 public:
  // `pixels` is a small (rows, cols, 3) image.
  Composition(const std::uint8_t* pixels, int rows, int cols);

  // From 0 to 1: the mean cost of a pixel of the window x1, y1, x2, y2, which is inside the image and not empty.
  float saliency(const std::int32_t* window);

 private:
  struct Segment {
    int area = 0;
    int left = 1 << 30, top = 1 << 30, right = 0, bottom = 0;
    float x = 0, y = 0;  // centroid
  };
  struct Source {
    float cost;
    int segment;
  };
  void rank_sources(const std::vector<int>& labels, const std::vector<int>& colours);

  int rows_, cols_;
  std::vector<Segment> segments_;
  std::vector<std::uint16_t> areas_;  // (rows + 1, cols + 1, segments): each one's area above and to the left
  std::vector<Source> sources_;       // (segments, segments): for each, all from the cheapest on
  std::vector<int> spare_;            // scratch: each segment's area outside the window less that inside
  std::vector<Source> needy_;         // scratch: the segments mostly inside, with their distances from the centre
};

}  // namespace levan
