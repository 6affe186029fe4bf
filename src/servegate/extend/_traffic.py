"""The public names for endpoints, requests and cases."""

from servegate._apis.asked import Asked, read_events
from servegate._apis.deltas import Delta, json_reader
from servegate._apis.endpoint import Endings, Endpoint, FieldNames
from servegate._apis.frames import load_leniently
from servegate._apis.rules import Tagged, violations
from servegate._apis.table import endpoint_named
from servegate._apis.values import read_list, read_object
from servegate._checks.parts import apis_taking
from servegate._plan.cases import Audio, Case, Distribution, Images, Prefix, Video
from servegate._records.request import Dialect, Media, Message, Named, RawRequest, Request, Tool

__all__ = [
    "Asked",
    "Audio",
    "Case",
    "Delta",
    "Dialect",
    "Distribution",
    "Endings",
    "Endpoint",
    "FieldNames",
    "Images",
    "Media",
    "Message",
    "Named",
    "Prefix",
    "RawRequest",
    "Request",
    "Tagged",
    "Tool",
    "Video",
    "apis_taking",
    "endpoint_named",
    "json_reader",
    "load_leniently",
    "read_events",
    "read_list",
    "read_object",
    "violations",
]
