// The whole of seda::sandstorm::core.
#pragma once

#include <sandstorm/core/BlockingScope.h>
#include <sandstorm/core/BufferElement.h>
#include <sandstorm/core/ClassLoader.h>
#include <sandstorm/core/CompletionQueue.h>
#include <sandstorm/core/ConfigData.h>
#include <sandstorm/core/CoroutineHandler.h>
#include <sandstorm/core/EventCodec.h>
#include <sandstorm/core/FiniteQueue.h>
#include <sandstorm/core/Metrics.h>
#include <sandstorm/core/NullElement.h>
#include <sandstorm/core/Pauser.h>
#include <sandstorm/core/Predicates.h>
#include <sandstorm/core/Receipt.h>
#include <sandstorm/core/RoomWaiter.h>
#include <sandstorm/core/Sandstorm.h>
#include <sandstorm/core/SandstormConfig.h>
#include <sandstorm/core/SimpleSink.h>
#include <sandstorm/core/TimeStampedEvent.h>
#include <sandstorm/core/Trace.h>
#include <sandstorm/core/ssTimer.h>
