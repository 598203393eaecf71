"""Reads a file of OTLP's JSON with the protocol's published schema, and prints the names of its spans."""

import base64
import json
import sys
from pathlib import Path
from typing import Any

from google.protobuf.json_format import ParseDict  # type: ignore
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest  # type: ignore

ID_BYTES = {"traceId": 16, "spanId": 8, "parentSpanId": 8}


def as_protobuf_json(fields: dict[str, Any]) -> dict[str, Any]:
    """OTLP departs from Protobuf's JSON: ids are in hex, enums are numbers, and names are in camel case."""
    for name, value in fields.items():
        assert "_" not in name and (name not in ("kind", "code") or isinstance(value, int)), name
        if name in ID_BYTES:
            assert len(value) == 2 * ID_BYTES[name] and int(value, 16) != 0, value
            fields[name] = base64.b64encode(bytes.fromhex(value)).decode()
    return fields


# It refuses a field that the schema does not have, and a value of the wrong type.
request = ParseDict(json.loads(Path(sys.argv[1]).read_text(), object_hook=as_protobuf_json),
                    ExportTraceServiceRequest())
for resource in request.resource_spans:
    for scope in resource.scope_spans:
        for span in scope.spans:
            assert span.trace_id and span.span_id and 0 < span.start_time_unix_nano <= span.end_time_unix_nano
            print(span.name, span.status.message, sep="|")
