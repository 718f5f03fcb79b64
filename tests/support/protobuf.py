"""Protobuf types for tests, built from descriptors so that no compiler is needed."""

from google.protobuf import text_format, timestamp_pb2, wrappers_pb2
from google.protobuf.descriptor_pb2 import FileDescriptorProto, FileDescriptorSet
from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.message_factory import GetMessageClass

_CUSTOMER = """
name: "customer.proto" package: "shop" syntax: "proto3"
message_type { name: "Customer" field { name: "plan" number: 1 type: TYPE_STRING } }
"""
_TICKET = """
name: "ticket.proto" package: "shop" syntax: "proto3"
dependency: ["customer.proto", "google/protobuf/timestamp.proto", "google/protobuf/wrappers.proto"]
message_type {
  name: "Ticket"
  field { name: "id" number: 1 type: TYPE_INT64 }
  field { name: "body" number: 2 type: TYPE_STRING }
  field { name: "team" number: 3 type: TYPE_STRING }
  field { name: "customer" number: 4 type: TYPE_MESSAGE type_name: ".shop.Customer" }
  %s
}
message_type {
  name: "Review"
  nested_type {
    name: "Verdict"
    field { name: "id" number: 1 type: TYPE_INT64 }
    field { name: "team" number: 2 type: TYPE_STRING }
  }
}
message_type {
  name: "Everything"
  field { name: "kind" number: 1 type: TYPE_ENUM type_name: ".shop.Kind" }
  field { name: "verdict" number: 2 type: TYPE_ENUM type_name: ".shop.Spam" }
  field { name: "raw_text" number: 3 type: TYPE_BYTES }
  field { name: "share" number: 4 type: TYPE_FLOAT }
  field { name: "at" number: 5 type: TYPE_MESSAGE type_name: ".google.protobuf.Timestamp" }
  field { name: "note" number: 6 type: TYPE_MESSAGE type_name: ".google.protobuf.StringValue" }
  field { name: "replies" number: 7 type: TYPE_MESSAGE type_name: ".shop.Everything"
          label: LABEL_REPEATED }
  field { name: "features" number: 8 type: TYPE_MESSAGE label: LABEL_REPEATED
          type_name: ".shop.Everything.FeaturesEntry" }
  nested_type {
    name: "FeaturesEntry" options { map_entry: true }
    field { name: "key" number: 1 type: TYPE_STRING }
    field { name: "value" number: 2 type: TYPE_STRING }
  }
}
enum_type {
  name: "Kind" value { name: "KIND_UNSPECIFIED" number: 0 } value { name: "BUG" number: 1 }
}
enum_type { name: "Spam" value { name: "HAM" number: 0 } value { name: "SPAM" number: 1 } }
"""
_TAGS = 'field { name: "tags" number: 5 type: TYPE_STRING label: LABEL_REPEATED }'


class Shop:
    """The types of ticket.proto. Its second version adds `tags` to a ticket."""

    def __init__(self, version=1):
        texts = (_CUSTOMER, _TICKET % (_TAGS if version == 2 else ""))
        self._files = [text_format.Parse(text, FileDescriptorProto()) for text in texts]
        self._pool = DescriptorPool()
        for module in (timestamp_pb2, wrappers_pb2):
            self._pool.AddSerializedFile(module.DESCRIPTOR.serialized_pb)
        for file in self._files:
            self._pool.Add(file)

    def __getitem__(self, name):
        return GetMessageClass(self._pool.FindMessageTypeByName(f"shop.{name}"))

    def write_descriptor(self, path):
        path.write_bytes(FileDescriptorSet(file=self._files).SerializeToString())
        return str(path)


_MODERN_CUSTOMER = 'syntax = "proto3"; package shop; message Customer { string plan = 1; }'
_MODERN_TICKET = """syntax = "proto3";
package shop;
import "shop/customer.proto";
import "google/protobuf/timestamp.proto";
message Ticket {
  int64 id = 1;
  string body = 2;
  optional string team = 3;
  Customer customer = 4;
  map<string, string> features = 5;
  google.protobuf.Timestamp at = 6;
}
"""
# The index of the first type, and then each field that is set.
MODERN_TICKET = b"\0\x08\x07\x12\x02hi\x22\x05\x0a\x03pro\x2a\x06\x0a\x01k\x12\x01v"
MODERN_TICKET_READ = {
    "id": 7,
    "body": "hi",
    "team": None,
    "customer": {"plan": "pro"},
    "features": {"k": "v"},
    "at": None,
}


def register_modern_ticket(add):
    """As text, with `optional`, a map and imports. Returns what its records start with."""
    add("shop-customer", _MODERN_CUSTOMER, "PROTOBUF")
    references = [{"name": "shop/customer.proto", "subject": "shop-customer", "version": 1}]
    return add("shop-ticket", _MODERN_TICKET, "PROTOBUF", references)
