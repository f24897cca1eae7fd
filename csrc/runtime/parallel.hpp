// Plain threads that live for one call, so that nothing is left to break in a forked child.
#pragma once
#include <algorithm>
#include <atomic>
#include <exception>
#include <functional>
#include <thread>
#include <vector>

#include "runtime/arena.hpp"

namespace levan {

// Called now and then during long work; it stops the work by throwing.
using Checkpoint = std::function<void()>;

// Calls task(index, checkpoint, arena) for each index below `count`, in order of index as threads come free. The
// tasks of a thread reuse one arena, however large it grows.
// `interrupt` runs on the calling thread only. The first exception stops all threads and is thrown again here.
template <class Task>
void parallel_for(int count, int threads, const Checkpoint& interrupt, Task task) {
  struct Stopped {};
  std::atomic<int> next{0};
  std::atomic<bool> failed{false};
  std::exception_ptr failure;
  const auto work = [&](bool is_caller) {
    const Checkpoint checkpoint = [&] {
      if (failed) throw Stopped();
      if (is_caller && interrupt) interrupt();
    };
    try {
      // A thread's first exception allocates its thread-local state, and aborts if memory has run out by then.
      if (!is_caller) static_cast<void>(std::current_exception());
      Scratch arena;
      for (int index = next++; index < count; index = next++, arena.rewind({})) {
        checkpoint();
        task(index, checkpoint, arena);
      }
    } catch (...) {
      if (!failed.exchange(true)) failure = std::current_exception();
    }
  };
  std::vector<std::thread> helpers;
  try {
    for (int i = 1; i < std::min(threads, count); ++i) helpers.emplace_back(work, false);
  } catch (const std::exception&) {
    // There is no room for another thread. Those that did start share the work.
  }
  work(true);
  for (std::thread& helper : helpers) helper.join();
  if (failure) std::rethrow_exception(failure);
}

}  // namespace levan
