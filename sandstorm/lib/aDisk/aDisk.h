// The whole of seda::sandstorm::lib::aDisk: files that are read and written by a pool of threads of their
// own.
#pragma once

#include <sandstorm/lib/aDisk/AFile.h>
#include <sandstorm/lib/aDisk/AFileCompletion.h>
#include <sandstorm/lib/aDisk/AFileRegion.h>
#include <sandstorm/lib/aDisk/AFileRequest.h>
