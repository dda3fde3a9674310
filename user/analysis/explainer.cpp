#include "analysis/explainer.hpp"

namespace waitscope {
class Explainer::State {};
Explainer::Explainer(ExplainerOptions) {}
Explainer::~Explainer() = default;
void Explainer::begin(std::uint64_t, std::uint64_t) {}
void Explainer::add(const Task&, const ReasonSpan&) {}
Explanation Explainer::explain(std::uint64_t, const Snapshot&, bool) { return {}; }
}  // namespace waitscope
