// The stages that offer load within one process.
#include "Client.h"

namespace seda::sandstorm::simplesa {

/// The same, with three classes of request.
class MulticlassClient final : public Client {
 public:
  MulticlassClient() : Client({0.7, 0.2, 0.1}, {5000, 1000, 200}) {}
};

}  // namespace seda::sandstorm::simplesa

SANDSTORM_PLUGIN_CLASS(seda::sandstorm::simplesa::Client, "ClientStage")
SANDSTORM_PLUGIN_CLASS(seda::sandstorm::simplesa::MulticlassClient, "ClientStageMulticlass")
