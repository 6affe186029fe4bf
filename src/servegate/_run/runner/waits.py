"""What a run says about the HTTP 429 and 503 that its clients waited out."""

from servegate._records.events import Emit, Note
from servegate._records.finding import Scope
from servegate._traffic.client.target import Target
from servegate._traffic.client.throttle import MODEL


def note_waits(scope: Scope, target: Target, emit: Emit) -> None:
    """Call it once a server's work is done."""
    retries = sum(throttle.retries for throttle in target.throttles.values())
    given_up = target.given_up()
    if not (retries or given_up):
        return
    text = f"{scope.label} answered HTTP 429 or 503 to {retries + given_up.total():,} attempts"
    if not given_up:
        emit(Note(f"{text}, which were waited out"))
        return
    lost = (f"{n:,} to {'the model' if to == MODEL else to}" for to, n in given_up.items())
    emit(Note(f"{text}; {retries:,} were waited out, and requests given up: {', '.join(lost)}"))
