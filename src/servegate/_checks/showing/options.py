"""For each effect of a request's option: a medium, as it is read without that and with it."""

from msgspec.structs import replace

from servegate._checks.showing import formats, specimens
from servegate._checks.showing.specimens import Specimen
from servegate._engines.media import Effect
from servegate._models.parrot import readout
from servegate._models.parrot.readout import of_image
from servegate._records.request import Media
from servegate._traffic.media.painted import image_file, painted

KIND_OF: dict[Effect, str] = {
    **dict.fromkeys(("fewer_pixels", "blue_background", "higher_mean"), "image"),
    **dict.fromkeys(("one_per_second", "six_frames"), "video"),
}


def with_effect(effect: Effect, seed: object) -> tuple[Media, Specimen]:
    """The medium as it is read without the option, and as it must be read with it."""
    if KIND_OF[effect] == "video":
        frames = specimens.frames(seed, 40, 8)
        is_count = effect == "six_frames"
        taken = (
            readout.spread_over(40, 6) if is_count else readout.frames_taken(40, 8, per_second=1)
        )
        plain, changed = specimens.clip_of(frames, 8), readout.of_clip(frames, 8, taken)
    else:
        drawn = painted((256, 256), (8, 8), seed)
        usual, changed = of_image(drawn), of_image(drawn, most=16_384)
        if effect == "blue_background":
            drawn = formats.transparent(seed)
            usual, changed = (of_image(formats.over(one, drawn)) for one in ("white", "blue"))
        elif effect == "higher_mean":
            # What is bright is then over half, and under the mean.
            drawn = drawn.point(lambda level: min(level, 160))
            usual, changed = of_image(drawn), of_image(drawn.point(lambda level: 0))
        plain = image_file(drawn, "png", usual)
    ignored = {"the same as without the option": str(plain.content)}
    return plain, Specimen(replace(plain, content=changed), mistakes=ignored)
