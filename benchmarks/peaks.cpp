// One core's limits, for a processor with AVX-512 and VNNI:
//   c++ -O2 -march=native benchmarks/peaks.cpp -o peaks && ./peaks
#include <immintrin.h>

#include <algorithm>
#include <cstdio>
#include <ctime>
#include <vector>

constexpr int kChains = 24, kSteps = 1 << 20;

template <class Work>
void report(const char* name, double amount, Work work) {
  double least = 1e9;
  for (int run = 0; run < 30; ++run) {
    const std::clock_t start = std::clock();
    work();
    least = std::min(least, double(std::clock() - start) / CLOCKS_PER_SEC);
  }
  std::printf("%-40s %6.1f G a second\n", name, amount / least / 1e9);
}

// Independent chains of one operation, which keep every unit busy.
template <class Step>
void arithmetic(const char* name, int per_step, Step step) {
  report(name, double(per_step) * kChains * kSteps, [&] {
    __m512 sums[kChains] = {}, x = _mm512_set1_ps(1);
    asm("" : "+v"(x));
    for (int i = 0; i < kSteps; ++i) {
#pragma GCC unroll 24
      for (int chain = 0; chain < kChains; ++chain) step(sums[chain], x);
    }
  });
}

int main() {
  arithmetic("float32 vector operations", 1, [](__m512& sum, __m512 x) {
    asm volatile("vfmadd231ps %1, %1, %0" : "+v"(sum) : "v"(x));
  });
  arithmetic("16-bit multiply-adds", 32, [](__m512& sum, __m512 x) {
    asm volatile("vpdpwssd %1, %1, %0" : "+v"(sum) : "v"(x));
  });
  arithmetic("byte multiply-adds", 64, [](__m512& sum, __m512 x) {
    asm volatile("vpdpbusd %1, %1, %0" : "+v"(sum) : "v"(x));
  });
  std::vector<float> data(1 << 20);
  report("bytes read from 4 MB", 4e2 * data.size(), [&] {
    for (int pass = 0; pass < 100; ++pass) {
      for (std::size_t i = 0; i < data.size(); i += 16) asm volatile("" : : "v"(_mm512_loadu_ps(&data[i])) : "memory");
    }
  });
}
