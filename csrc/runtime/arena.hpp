// Scratch memory that is reused from call to call, since touching fresh pages costs as much as computing on them.
#pragma once
#include <algorithm>
#include <cstddef>
#include <memory>
#include <vector>

namespace levan {

// Rounds a row length up so that whole vectors of any target fit in it, with one to spare.
constexpr int padded(int length) { return (length + 15) / 16 * 16 + 16; }

// Hands out 64-byte aligned arrays that live until the arena is rewound past them.
class Arena {
 public:
  struct Mark {
    std::size_t chunk = 0, used = 0;
  };

  template <class T>
  T* take(std::size_t count) {
    return static_cast<T*>(take_bytes(count * sizeof(T)));
  }

  template <class T>
  T* zeros(std::size_t count) {
    T* data = take<T>(count);
    std::fill_n(data, count, T());
    return data;
  }

  Mark mark() const { return top_; }
  void rewind(Mark mark) { top_ = mark; }
  std::size_t capacity() const;

 private:
  struct Release {
    std::size_t alignment;
    void operator()(char* data) const;
  };
  struct Chunk {
    std::unique_ptr<char, Release> data;
    std::size_t size;
  };
  void* take_bytes(std::size_t size);

  std::vector<Chunk> chunks_;
  Mark top_;
};

// An empty arena on loan from a pool that the whole process shares. Very large ones are freed, not returned.
class Scratch : public Arena {
 public:
  Scratch();
  ~Scratch();
};

}  // namespace levan
