// A program that builds its config in code, and runs the stages inside itself.
#include <sandstorm/core/core.h>

#include <iostream>

int main() try {
  seda::sandstorm::core::SandstormConfig config;
  config.addPluginPath(PLUGIN_DIR);
  // Bamboo runs all of a node's stages on one thread, and they rely on that when they call each other.
  config.putString("global.exclusionGroup", "node");
  config.addStage("Gossip", "bamboo.Gossip", {"period=1", "nodes=20"});
  config.addStage("Router", "bamboo.Router");
  config.addStage("Journal", "bamboo.Journal");
  config.putInt("stages.Journal.rateLimit.rate", 50);
  config.putInt("stages.Journal.rateLimit.depth", 1);

  seda::sandstorm::core::Sandstorm sandstorm(config);
  return sandstorm.wait();
} catch (const std::exception& error) {
  std::cerr << "node: " << error.what() << '\n';
  return 1;
}
