#include <sandstorm/api/Plugin.h>
#include <sandstorm/api/internal/EventType.h>

struct Seed {
  Seed() { seda::sandstorm::api::detail::recordEventType<Seed>(); }
};

SANDSTORM_PLUGIN_CLASS(Seed, "fuzz.Seed")
