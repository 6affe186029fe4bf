"""Fixed media that show a coloured circle. Pillow and PyAV load only when one is drawn."""

import uuid

from servegate._records.request import Media


def circle(colour: str) -> Media:
    """An image whose pixels never change. The file does, so that no cache has seen it."""
    from servegate._traffic.media.colours import circle_image

    return circle_image(colour, note=uuid.uuid4().hex)


def moving_circle() -> Media:
    """A clip that never changes."""
    from servegate._traffic.media.colours import circle_clip

    return circle_clip()


def near_twins(image: Media) -> dict[str, Media]:
    """Images that a careless cache would take for this `circle`, by what differs in each."""
    from servegate._traffic.media import colours

    return colours.near_twins(image)
