#include "runtime/arena.hpp"

#include <atomic>
#include <new>

#if defined(__linux__)
#include <sys/mman.h>
#endif

namespace levan {
namespace {

constexpr std::size_t kHugePage = 2 << 20;
constexpr std::size_t kLargestKept = 160 << 20;

// Atomic slots and no lock, so that a fork can never leave the pool locked.
std::atomic<Arena*> pool[64];

}  // namespace

void Arena::Release::operator()(char* data) const { ::operator delete(data, std::align_val_t(alignment)); }

void* Arena::take_bytes(std::size_t size) {
  size = (size + 63) / 64 * 64;
#if defined(__SANITIZE_ADDRESS__)  // A chunk for each array, so that the sanitizer sees where it ends.
  chunks_.resize(top_.chunk++);
  chunks_.push_back({{static_cast<char*>(::operator new(size, std::align_val_t(64))), Release{64}}, size});
  return chunks_.back().data.get();
#endif
  if (top_.chunk < chunks_.size() && top_.used && top_.used + size > chunks_[top_.chunk].size)
    top_ = {top_.chunk + 1, 0};
  if (top_.chunk >= chunks_.size() || size > chunks_[top_.chunk].size) {
    // Nothing from here on is in use. Chunks grow with the arena, so that there are few of them.
    chunks_.resize(top_.chunk);
    const std::size_t length = std::max(size, std::min(2 * capacity(), 16 * kHugePage));
    const std::size_t alignment = length >= kHugePage ? kHugePage : 64;
    char* data = static_cast<char*>(::operator new(length, std::align_val_t(alignment)));
    chunks_.push_back({{data, Release{alignment}}, length});
#if defined(MADV_HUGEPAGE)
    if (alignment == kHugePage) madvise(data, length, MADV_HUGEPAGE);
#endif
  }
  char* data = chunks_[top_.chunk].data.get() + top_.used;
  top_.used += size;
  return data;
}

std::size_t Arena::capacity() const {
  std::size_t total = 0;
  for (const Chunk& chunk : chunks_) total += chunk.size;
  return total;
}

Scratch::Scratch() {
  for (auto& slot : pool) {
    if (const std::unique_ptr<Arena> kept{slot.exchange(nullptr)}) {
      static_cast<Arena&>(*this) = std::move(*kept);
      break;
    }
  }
}

Scratch::~Scratch() {
  if (capacity() > kLargestKept) return;
  rewind({});
  Arena* kept = new (std::nothrow) Arena(std::move(*this));
  for (auto& slot : pool) {
    Arena* empty = nullptr;
    if (slot.compare_exchange_strong(empty, kept)) return;
  }
  delete kept;
}

}  // namespace levan
