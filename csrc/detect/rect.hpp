// Rectangles of cells.
#pragma once
#include <algorithm>

namespace levan {

// Cells from (top, left) up to, but not including, (bottom, right).
struct Rect {
  int top, left, bottom, right;
};

#if !defined(LEVAN_TARGET)  // kernels must share no inline function; see runtime/targets.hpp
inline int height(Rect r) { return r.bottom - r.top; }
inline int width(Rect r) { return r.right - r.left; }
inline bool is_empty(Rect r) { return r.bottom <= r.top || r.right <= r.left; }
inline bool contains(Rect r, int y, int x) { return y >= r.top && y < r.bottom && x >= r.left && x < r.right; }
inline Rect shifted(Rect r, int y, int x) { return {r.top + y, r.left + x, r.bottom + y, r.right + x}; }
inline Rect grown(Rect r, int cells) { return {r.top - cells, r.left - cells, r.bottom + cells, r.right + cells}; }
inline Rect doubled(Rect r) { return {2 * r.top, 2 * r.left, 2 * r.bottom, 2 * r.right}; }
inline Rect intersection(Rect a, Rect b) {
  return {std::max(a.top, b.top), std::max(a.left, b.left), std::min(a.bottom, b.bottom), std::min(a.right, b.right)};
}
inline Rect covering(Rect a, Rect b) {
  if (is_empty(a) || is_empty(b)) return is_empty(a) ? b : a;
  return {std::min(a.top, b.top), std::min(a.left, b.left), std::max(a.bottom, b.bottom), std::max(a.right, b.right)};
}
#endif

}  // namespace levan
