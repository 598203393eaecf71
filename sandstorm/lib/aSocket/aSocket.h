// The whole of seda::sandstorm::lib::aSocket: asynchronous TCP and UDP. docs/io.md lists the events.
//
// A socket belongs to the runtime of the stage that makes it, else to the oldest in the process. Any thread
// may use one. Where Java has an InetAddress, there is a string with a numeric IPv4 or IPv6 address.
#pragma once

#include <sandstorm/lib/aSocket/ATcpClientSocket.h>
#include <sandstorm/lib/aSocket/ATcpConnection.h>
#include <sandstorm/lib/aSocket/ATcpServerSocket.h>
#include <sandstorm/lib/aSocket/AUdpSocket.h>
#include <sandstorm/lib/aSocket/aSocketInputStream.h>
