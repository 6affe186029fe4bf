"""The plan's patterns for the server's log."""

from collections.abc import Iterator

from servegate._checks.define import Said, rule
from servegate._checks.outcomes import Wrong
from servegate._checks.patterns import search
from servegate._plan.servers import LogRules
from servegate._system.text import shorten


@rule(area="log rules")
def log(rules: LogRules, text: str) -> Iterator[Said]:
    """The server's log matches all of the plan's `log.must`, and none of `log.must_not`."""
    wrong = [
        Wrong("missing", f"no line of the log matches '{pattern}'", expected=pattern)
        for pattern in rules.must
        if not search(pattern, text, by_line=True)
    ]
    for pattern in rules.must_not:
        if match := search(pattern, text, by_line=True):
            line = text[text.rfind("\n", 0, match.start()) + 1 :].partition("\n")[0]
            message = f"the log matches '{pattern}', which it must not: {shorten(line)}"
            wrong.append(Wrong("forbidden", message, received=line))
    yield from wrong
    if not wrong and (count := len(rules.must + rules.must_not)):
        yield f"the log meets all {count} rules"
