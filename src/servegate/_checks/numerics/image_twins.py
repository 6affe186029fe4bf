from collections.abc import Iterator

from msgspec.structs import replace

from servegate._checks.define import Said, check
from servegate._checks.numerics._agreement import Twice, agreement
from servegate._checks.numerics._media import FIRST_COLOUR, circle, first_sight, media_precision
from servegate._checks.outcomes import NotSupported, Wrong
from servegate._checks.probe import Probe
from servegate._compare.gaps import tolerance_of
from servegate._records.request import Message


@check(
    group="numerics",
    area="media",
    needs={"media"},
    each=lambda subject: [kind for kind in subject.media if kind == "image"],
)
def image_twins(server: Probe) -> Iterator[Said]:
    """A new image is right beside a cached one, and is not taken for a cached one that is alike."""
    from servegate._traffic.media.colours import near_twins

    asker, first = server.gathered(first_sight, server.part)
    seen, question = first.request.messages[0].parts
    said = []
    if asker.arithmetic.has_cache and first.reply.logprobs:
        for difference, twin in near_twins(first.request.media[0]).items():
            turn = Message("user", (twin, question))
            other = asker.ask(difference, replace(first.request, messages=(turn,), max_tokens=2))
            gap = Twice(first, other).gap
            if gap and gap.size <= tolerance_of("float32") / 10:
                message = f"an image that differs in its {difference} gets another's logprobs"
                raise Wrong(f"same_{difference}", message, other.reply, expected="other logprobs")
        said.append("images that differ only in their shape or a corner are told apart")

    if server.spec.perception.images > 1:
        requests = [
            asker.request("First:", one, "Then:", circle("blue"), "What changed?", tokens=2)
            for one in (seen, circle(FIRST_COLOUR))
        ]
        # Only once the first has been sent is it known that the server takes two.
        if beside := asker.attempt("two images", requests[0]):
            pair = Twice(asker.keep(asker.ask("two images", requests[1])), beside)
            closeness = agreement([pair], "beside a cached image", media_precision(server))
            said.append(f"beside a cached image, {closeness}")
    yield "; ".join(said) or NotSupported("it takes logprobs, or two images in a request")
