"""One server's failures against its engine's table of defects."""

from collections.abc import Iterator

from msgspec.structs import replace
from packaging.version import Version

from servegate._compare.accepted import is_gone
from servegate._compare.known import as_known
from servegate._engines.defects import as_one_setting, defects_in_release, newest_seen, shows
from servegate._engines.profile import Defect
from servegate._models.family import families
from servegate._models.model import has_own_family, model_of
from servegate._models.parrot.build import family_of
from servegate._plan.servers import resolved
from servegate._records.finding import Finding, Scope, Verdict
from servegate._servers.live import LiveServer


def with_defects(scope: Scope, live: LiveServer, findings: list[Finding]) -> list[Finding]:
    """The findings, with `known` for each failure that the table has, and word of stale entries."""
    engine, by_code = live.target.engine, dict[str | None, list[Defect]]()
    model = model_of(live.spec)
    # One for media is another kind of model, and shows more than the one for text.
    on_parrot = model.is_exact and not model.sense
    # A server that a change has chosen has some flags of other settings.
    more = {*resolved(live.spec).more_flags}
    in_part = [one.name for one in engine.settings if more & {*one.flags}]
    for defect in defects_in_release(
        engine,
        live.release,
        parrot=on_parrot,
        settings=[*live.result.settings, *in_part],
        of_families=has_own_family(live.spec),
    ):
        by_code.setdefault(defect.code, []).append(defect)

    def judged(finding: Finding) -> Finding:
        listed = by_code.get(finding.code, []) if finding.verdict is Verdict.FAIL else []
        if defect := next((one for one in listed if shows(one, finding)), None):
            found = as_defect(finding, defect)
            return as_known(found, "defect", f"{engine.name}: {found.defect}")
        if listed:
            other = f"{engine.name} is known to fail this with `{listed[0].received}`"
            message = f"{finding.message}. {other}, and this is `{finding.symptom}`"
            return replace(finding, message=message)
        return finding

    def of_its_family(finding: Finding) -> Finding:
        """What a parser causes in code that all families share must excuse no other family."""
        code, name = finding.code or "", family_of(live.spec).name
        is_shared = finding.area == "tools" and not {name, "other_parsers"} & {*code.split(".")}
        if finding.verdict is not Verdict.FAIL or not is_shared:
            return finding
        return judged(replace(finding, code=f"{code}.{name}"))

    findings = list(map(judged, findings))
    if model_of(live.spec).family_name:
        findings = list(map(of_its_family, findings))
    return [*findings, *_gone(scope, live, [some[0] for some in by_code.values()], findings)]


def as_defect(finding: Finding, defect: Defect) -> Finding:
    said = defect.summary + (f" ({defect.thread})" if defect.thread else "")
    return replace(finding, verdict=Verdict.KNOWN, cause="defect", defect=said, code=defect.code)


def word_of_a_new_release(live: LiveServer) -> str | None:
    """A note, if no run of this release has gone into the table."""
    engine, release = live.target.engine, live.release
    newest = newest_seen(engine)
    if not (release and newest and Version(release) > newest):
        return None
    return (
        f"{engine.name} {release} is newer than {newest}, the last release that servegate knows: "
        f"a failure that is exactly one of the known defects of {newest} is still excused"
    )


def _gone(
    scope: Scope, live: LiveServer, defects: list[Defect], findings: list[Finding]
) -> Iterator[Finding]:
    """What a new release has fixed. Only our own parrot is sure to show what it showed before."""
    spec = live.spec
    if not (model_of(spec).is_exact and word_of_a_new_release(live)) or spec.chat_template:
        return
    # A family's two servers each show only some of its defects.
    if resolved(spec).is_of_families or model_of(spec).sense:
        return
    others = families().keys() - {family_of(spec).name}
    setting = as_one_setting(live.result.settings)
    for defect in (one for one in defects if one.setting == setting):
        check = defect.code.partition(".")[0]
        tried = check != "alive" and others.isdisjoint(defect.code.split("."))
        if tried and is_gone(defect.code, findings):
            text = f"a known defect of {live.target.engine.name} does not show: {defect.summary}"
            found = scope.finding("known_failure", Verdict.NOT_APPLICABLE, text, cause="gone")
            yield replace(found, code=defect.code)
