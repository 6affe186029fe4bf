"""The plainest medium of each kind, on which the other checks of the group rest."""

from servegate.extend import (
    Blocked,
    Exchange,
    Probe,
    Shown,
    Subject,
    fixture,
    show,
    specimens,
)


def kinds(subject: Subject) -> tuple[str, ...]:
    return subject.model.media


@fixture
def first_medium(server: Probe) -> tuple[Shown, Exchange]:
    shown = show(server, server.part, specimens.medium(server.part, server.random.random()))
    return shown, server.send(shown.request, f"a plain {server.part}")


def is_read(server: Probe, kind: str) -> bool:
    """Whether the plainest medium of this kind arrives."""
    shown, reply = first_medium(server, kind)
    return shown.is_right(reply)


def require_first(server: Probe, kind: str) -> None:
    """A fault in all media is one finding: `media_content` runs wherever another check does."""
    if not (is_read(server, kind) or "media_content" in server.spec.waive):
        raise Blocked("not judged, since the check `media_content` did not pass")
