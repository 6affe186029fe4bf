"""The public names for endpoints, requests and cases, and for what comes back."""

from servegate._apis.asked import Asked, read_events
from servegate._apis.deltas import Delta, json_reader
from servegate._apis.drift import metric_drift
from servegate._apis.endpoint import Endings, Endpoint, FieldNames
from servegate._apis.frames import load_leniently
from servegate._apis.reader import NO_FINISH
from servegate._apis.rules import Tagged, violations
from servegate._apis.table import endpoint_named
from servegate._apis.values import read_list, read_object
from servegate._checks.counting import spent_in
from servegate._checks.number_media import (
    media_prompt,
    media_question,
    media_request,
    number_media,
    odd_files,
)
from servegate._checks.numbers import Readback
from servegate._checks.parts import apis_taking, unless_exact
from servegate._checks.probe import PADDING
from servegate._checks.scrape import counter_names
from servegate._compare.gaps import MEDIA_TOLERANCE, coarsest, sensitivity, tolerance_of
from servegate._compare.greedy import (
    aligned,
    gap_between,
    nearly_chose,
    said,
    too_many_texts_differ,
)
from servegate._compare.partings import alike as common_prefix_length
from servegate._compare.stats.binomial import fits as counts_fit
from servegate._plan.cases import Audio, Case, Distribution, Images, Prefix, Video
from servegate._records.exchange import BUSY
from servegate._records.request import Dialect, Media, Message, Named, RawRequest, Request, Tool
from servegate._servers.launch.precision import quantises_cache, started_in_float32
from servegate._traffic.workloads.build import build_workload

__all__ = [
    "BUSY",
    "MEDIA_TOLERANCE",
    "NO_FINISH",
    "PADDING",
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
    "Readback",
    "Request",
    "Tagged",
    "Tool",
    "Video",
    "aligned",
    "apis_taking",
    "build_workload",
    "coarsest",
    "common_prefix_length",
    "counter_names",
    "counts_fit",
    "endpoint_named",
    "gap_between",
    "json_reader",
    "load_leniently",
    "media_prompt",
    "media_question",
    "media_request",
    "metric_drift",
    "nearly_chose",
    "number_media",
    "odd_files",
    "quantises_cache",
    "read_events",
    "read_list",
    "read_object",
    "said",
    "sensitivity",
    "spent_in",
    "started_in_float32",
    "tolerance_of",
    "too_many_texts_differ",
    "unless_exact",
    "violations",
]
