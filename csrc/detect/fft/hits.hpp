// Picks, from rough scores, the windows whose exact scores might answer a query.
#pragma once
#include "detect/fft/group.hpp"
#include "detect/scanner.hpp"

namespace levan {

// `cells[l]` is the size of a root cell on level l. The hits' components count from the group's first.
std::vector<Hit> find_hits(const Query& query, int model, const ComponentGroup& group,
                           const std::vector<ComponentGroup::Scores>& levels, const std::vector<double>& cells);

}  // namespace levan
