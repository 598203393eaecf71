#include <sandstorm/api/ProfilerIF.h>

namespace seda::sandstorm::api {
namespace {

class SampledFunction final : public ProfilableIF {
 public:
  explicit SampledFunction(std::function<int()> sample) : sample_(std::move(sample)) {}
  int profileSize() override { return sample_(); }

 private:
  std::function<int()> sample_;
};

}  // namespace

void ProfilerIF::add(const std::string& name, ProfilableIF& profilable) {
  add(name, [&profilable] { return profilable.profileSize(); });
}

void ProfilerIF::add(const std::string& name, std::function<int()> sample) {
  if (sample) add(name, std::make_shared<SampledFunction>(std::move(sample)));
}

}  // namespace seda::sandstorm::api
