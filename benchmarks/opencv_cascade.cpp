// OpenCV's DPM cascade has no Python binding; this gives it one through ctypes.
#include <opencv2/core.hpp>
#include <opencv2/dpm.hpp>
#include <vector>

using Cascade = cv::Ptr<cv::dpm::DPMDetector>;

extern "C" {

Cascade* cascade_open(const char* path) {
  cv::setNumThreads(0);  // the calling thread only
  return new Cascade(cv::dpm::DPMDetector::create({path}));
}

void cascade_close(Cascade* cascade) { delete cascade; }

// Returns the number of detections in a row-major BGR image.
int cascade_detect(Cascade* cascade, unsigned char* pixels, int rows, int columns) {
  cv::Mat image(rows, columns, CV_8UC3, pixels);
  std::vector<cv::dpm::DPMDetector::ObjectDetection> found;
  (*cascade)->detect(image, found);
  return static_cast<int>(found.size());
}
}
