// The scan that scores only the windows near those that pass a screen. For a latent query it scores, in bytes,
// every window that the query allows.
#pragma once
#include "detect/scanner.hpp"
#include "detect/spread.hpp"

namespace levan {

class FastScanner : public Scanner {
 public:
  // There is one estimator and one rule of spreading for each star, in order. The encoders are those of a Sketcher.
  FastScanner(std::vector<Mixture> mixtures, int cell_size, const std::vector<Estimator>& estimators,
              const std::vector<Spreading>& rules, const float* cell_encoder,
              const std::vector<FeatureMap>& patch_encoder);

 private:
  struct Member {
    ByteStar bytes;
    Spreading rules;
    int mixture, star;
  };
  // A chain whose features are kept as bytes, and as floats only if the query asks for them.
  struct ByteChain {
    Chain chain;
    std::vector<ByteMap> maps;
    std::vector<std::vector<std::vector<Screen::Position>>> passed;  // (level, member)
  };

  std::vector<std::vector<Placement>> search(const Image& image, int interval, const Query& query, int threads,
                                             const Checkpoint& interrupt) const override;
  void screen_chain(ByteChain& own, const Query& query, const Checkpoint& checkpoint, Arena& arena) const;
  std::vector<Placement> score_member(int index, const std::vector<ByteChain>& chains, const Query& query,
                                      const Checkpoint& checkpoint) const;

  Arena weights_;
  std::vector<Member> members_;
  Sketcher sketcher_;
  Screen screen_;
};

}  // namespace levan
