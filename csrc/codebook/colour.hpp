// CIE L*a*b* of sRGB bytes under daylight, by table look-up, to within a third of a unit.
#pragma once
#include <cmath>
#include <cstdint>

namespace levan {

struct Lab {
  float lightness, a, b;
};

class LabTable {
 public:
  static const LabTable& get() {
    static const LabTable table;
    return table;
  }

  Lab operator()(std::uint8_t red, std::uint8_t green, std::uint8_t blue) const {
    const float r = linear_[red], g = linear_[green], b = linear_[blue];
    const float x = curve_[int(0.433953f * r + 0.376219f * g + 0.189828f * b + 0.5f)];
    const float y = curve_[int(0.212671f * r + 0.715160f * g + 0.072169f * b + 0.5f)];
    const float z = curve_[int(0.017758f * r + 0.109477f * g + 0.872765f * b + 0.5f)];
    return {116 * y - 16, 500 * (x - y), 200 * (y - z)};
  }

 private:
  static constexpr int kSteps = 16384;

  LabTable() {
    for (int i = 0; i < 256; ++i) {
      const double value = i / 255.0;
      linear_[i] = float(kSteps * (value > 0.04045 ? std::pow((value + 0.055) / 1.055, 2.4) : value / 12.92));
    }
    for (int i = 0; i <= kSteps; ++i) {
      const double value = double(i) / kSteps;
      curve_[i] = float(value > 0.008856 ? std::cbrt(value) : 7.787 * value + 16.0 / 116);
    }
  }

  float linear_[256], curve_[kSteps + 1];
};

}  // namespace levan
