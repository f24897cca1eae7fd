// The scan that scores only the windows near those that pass a prefilter. For a latent query it scores, in bytes,
// every window that the query allows.
#pragma once
#include "detect/cascade/expansion.hpp"
#include "detect/scanner.hpp"

namespace levan {

class CascadeScanner : public Scanner {
 public:
  // There is one cascade for each component, in order. The encoders are those of a Projector.
  CascadeScanner(std::vector<Model> models, int cell_size, const std::vector<Cascade>& cascades,
                 const float* cell_encoder, const std::vector<FeatureMap>& patch_encoder);

 private:
  struct Member {
    SparseScorer bytes;
    Expansion rules;
    int model, component;
  };
  // A chain whose features are kept as bytes, and as floats only if the query asks for them.
  struct ByteChain {
    Chain chain;
    std::vector<ByteMap> maps;
    std::vector<std::vector<std::vector<Prefilter::Position>>> passed;  // (level, member)
  };

  std::vector<std::vector<Placement>> search(const Image& image, int interval, const Query& query, int threads,
                                             const Checkpoint& interrupt) const override;
  void prefilter_chain(ByteChain& chain, const Query& query, const Checkpoint& checkpoint, Arena& arena) const;
  std::vector<Placement> score_member(int index, const std::vector<ByteChain>& chains, const Query& query,
                                      const Checkpoint& checkpoint) const;

  Arena weights_;
  std::vector<Member> members_;
  Projector projector_;
  Prefilter prefilter_;
};

}  // namespace levan
