"""CPU time to make one fresh payload: python benchmarks/payloads.py"""

import io
import time

from servegate._plan.cases import Case
from servegate._traffic.media.drawing import draw_number
from servegate._traffic.media.images import number_image
from servegate._traffic.media.video import number_clip
from servegate._traffic.workloads.build import build_workload

FULL_HD = (1920, 1080)
TEXT = build_workload(Case(name="text"), salt=0, count_tokens=None, allow_empty=False)


def whole(format, n):
    draw_number(str(1000 + n), FULL_HD, n).save(io.BytesIO(), format)


PAYLOADS = [
    ("Text request, 32 tokens", 100_000, TEXT.request),
    ("1080p PNG, spliced", 200, lambda n: number_image(str(1000 + n), FULL_HD, "png", n)),
    ("1080p PNG, encoded whole", 10, lambda n: whole("PNG", n)),
    ("1080p JPEG, spliced", 200, lambda n: number_image(str(1000 + n), FULL_HD, "jpeg", n)),
    ("1080p JPEG, encoded whole", 20, lambda n: whole("JPEG", n)),
    ("1080p WebP", 10, lambda n: number_image(str(1000 + n), FULL_HD, "webp", n)),
    ("720p MP4, 32 frames", 3, lambda n: number_clip([*map(str, range(32))], (1280, 720), n)),
]

if __name__ == "__main__":
    print("| Payload | Made | CPU ms each |\n|---|---|---|")
    for name, count, make in PAYLOADS:
        make(count)
        start = time.process_time()
        for number in range(count):
            make(number)
        print(f"| {name} | {count:,} | {(time.process_time() - start) * 1000 / count:.3g} |")
