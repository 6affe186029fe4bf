"""Which release of which server runs which cases."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import msgspec

from servegate._apis.table import endpoint_named
from servegate._checks.needs import Subject
from servegate._models.family import family_named
from servegate._models.model import model_of
from servegate._plan.cases import Case, Suite
from servegate._plan.plan import Plan
from servegate._plan.releases import normalise
from servegate._plan.servers import LogRules, Server, Variant, resolved
from servegate._records.errors import UsageError, suggest
from servegate._records.finding import Scope
from servegate._records.request import POOLING, Modality
from servegate._run.resolve.deployment import fitted
from servegate._run.resolve.families import family_servers
from servegate._run.resolve.options import Options
from servegate._run.resolve.parrots import beside_others, checked_parrots
from servegate._run.resolve.settings import setting_servers
from servegate._servers.engine_settings import with_settings
from servegate._servers.own_code import OWN_CODE, validate_own_code
from servegate._servers.releases import default_release, takes_release
from servegate._traffic.workloads.builtin import modalities_of

if TYPE_CHECKING:
    from servegate._checks.define import Definition


@dataclass(frozen=True)
class Slot:
    """One release of one server, or of a variant of it, which is then named `server+variant`."""

    scope: Scope
    spec: Server
    cases: list[Case] = field(default_factory=list)
    suites: list[Suite] = field(default_factory=list)
    known_failures: dict[str, str] = field(default_factory=dict)
    # Whose greedy output this one must match, and whether anyone needs this one's.
    reference: Scope | None = None
    parity: bool = False
    # Whether its reference is the model's own code, which needs no other server.
    own_code: bool = False
    # The cases of the servers that refer to this one: they say which kinds of output to give.
    referred: list[Case] = field(default_factory=list)
    # The checks that run here, and the groups and single checks that were asked for.
    checks: "list[Definition]" = field(default_factory=list)
    asked: tuple[str, ...] = ()
    # A parrot that is started for its checks, with or without cases.
    for_checks: bool = False

    @property
    def settings(self) -> tuple[str, ...]:
        """The names of the engine's settings that are switched on."""
        return resolved(self.spec).switched_on

    @property
    def work(self) -> list[Case | Suite]:
        return [*self.cases, *self.suites]

    @property
    def reference_only(self) -> bool:
        return self.parity and not (self.work or self.for_checks) and self.reference is None

    @property
    def checked_cases(self) -> list[Case]:
        """The cases that checks follow. One that is known to fail could take the server with it."""
        cases = [case for case in self.cases if case.name not in self.known_failures]
        return [case for case in cases if not case.prefill_decode]

    @property
    def subject(self) -> Subject:
        """What is probed follows from what the cases send."""
        cases = self.checked_cases + self.referred
        cases = [case for case in cases if not case.recorded or "text" in modalities_of(case)]
        used = (endpoint_named(case.api) for case in cases)
        apis = {"chat" if one.templated else "completion" for one in used if one.modality == "text"}
        # With no case to go by, `basic` sends no text, and the other groups go by the modalities.
        beyond_basic = self.asked not in ((), ("basic",))
        model = model_of(self.spec)
        if model.recites or (not cases and "text" in model.modalities and beyond_basic):
            apis = {"chat"}
        media = {kind for case in cases for kind in modalities_of(case)} - {"text"}
        media.update(model.media if model.sense else ())
        # A base model has no chat template.
        api = min(apis, default=None)
        return Subject(self.spec, api, tuple(sorted(media)), self.own_code)


def family_in(slot: Slot) -> str | None:
    """The name of its family, if it is one of a parrot's `families`."""
    subject = slot.subject
    return family_named(subject.model.family_name).name if subject.is_of_families else None


def needs(work: Case | Suite) -> frozenset[Modality]:
    if isinstance(work, Case):
        return modalities_of(work)
    from servegate._traffic.workloads.suites.load import suite_modalities

    return suite_modalities(work)


def can_run(plan: Plan, name: str, work: Case | Suite) -> bool:
    """Beside other servers, a parrot gets only the work that names it, or media that they lack."""
    spec = plan.servers[name]
    beside = beside_others(plan.servers) if model_of(spec).is_exact else []
    if work.servers and name not in work.servers:
        return False
    if name in beside and not work.servers:
        others = (one for key, one in plan.servers.items() if key not in beside)
        if not model_of(spec).sense or any(needs(work) <= {*one.modalities} for one in others):
            return False
    if isinstance(work, Case) and work.prefill_decode:
        return spec.pair is not None
    return needs(work) <= set(spec.modalities)


def _fits(slot: Slot, work: Case | Suite) -> bool:
    """A setting may turn a parrot into one for another modality."""
    return not slot.settings or needs(work) <= set(slot.spec.modalities)


def slots_of(name: str, spec: Server) -> list[Slot]:
    """Every release, variant, family and setting of one server, with no cases yet."""
    variants = {f"{name}+{key}": variant for key, variant in spec.variants.items()}
    releases: dict[str | None, dict[str, str]] = {
        release.release: release.known_failures for release in spec.releases
    }
    members = {
        family + setting: one
        for family, of_family in _suffixed(family_servers, fitted(spec)).items()
        for setting, one in _suffixed(setting_servers, of_family).items()
    }
    return [
        Slot(Scope(label + suffix, release), _vary(one, variant), known_failures=known)
        for release, known in (releases or {default_release(spec): {}}).items()
        for label, variant in (variants or {name: Variant()}).items()
        for suffix, one in members.items()
    ]


def _suffixed(servers: Callable[[Server], dict[str, Server]], spec: Server) -> dict[str, Server]:
    return {f"+{key}": one for key, one in servers(spec).items()} or {"": spec}


def _vary(spec: Server, variant: Variant) -> Server:
    log = LogRules(
        must=spec.log.must + variant.log.must, must_not=spec.log.must_not + variant.log.must_not
    )
    spec = with_settings(msgspec.structs.replace(spec, variants={}), variant.settings)
    return msgspec.structs.replace(
        spec, args=spec.args + variant.args, env=spec.env | variant.env, log=log
    )


def _refers_to_own_code(plan: Plan, spec: Server) -> bool:
    """A server of that name comes first."""
    return spec.reference == OWN_CODE and OWN_CODE not in plan.servers


def reference_of(plan: Plan, slot: Slot) -> Slot | None:
    """The slot that `reference` names. The reference itself has none."""
    if slot.spec.reference is None:
        return None
    if _refers_to_own_code(plan, slot.spec):
        validate_own_code(slot.spec)
        return None
    name, _, release = slot.spec.reference.partition("@")
    everything = [other for key, spec in plan.servers.items() for other in slots_of(key, spec)]
    named = [other for other in everything if other.scope.server == name]
    if not named:
        advice = suggest(name, {str(other.scope.server) for other in everything})
        raise UsageError(f"reference: unknown server '{name}'; {advice}")
    if release:
        if not takes_release(named[0].spec) and normalise(release) != named[0].scope.release:
            raise UsageError(
                f"reference: {name}@{release} cannot be started, since every release of '{name}' "
                "is the same server"
            )
        # The release need not be in the matrix, so that --release keeps its reference.
        found = Slot(Scope(name, normalise(release)), named[0].spec)
    elif len(named) == 1:
        found = named[0]
    else:
        same = [other for other in named if other.scope.release == slot.scope.release]
        if not same or name == slot.scope.server:
            raise UsageError(f"reference: '{name}' has several releases; write {name}@RELEASE")
        found = same[0]
    if found.scope == slot.scope and len(everything) == 1 and not release:
        raise UsageError("reference: a server cannot be its own reference")
    return None if found.scope == slot.scope else found


def started_for_checks(plan: Plan, options: Options) -> list[str]:
    """The servers that run even with no cases: parrots, and those that pool."""
    chosen = {*POOLING} & {*(options.modalities or POOLING)}
    pooling = [name for name, spec in plan.servers.items() if chosen & {*spec.modalities}]
    wanted = plan.probes and not (options.cases or options.suites)
    return [*checked_parrots(plan, options), *(pooling if wanted else [])]


def matrix(plan: Plan, options: Options, *, idle: bool = False) -> list[Slot]:
    """The slots of this run, in order. `idle` keeps the servers that have nothing to run."""
    checked = started_for_checks(plan, options)
    slots = [
        replace(
            slot,
            cases=[case for case in plan.cases if can_run(plan, name, case) and _fits(slot, case)],
            suites=[one for one in plan.suites if can_run(plan, name, one) and _fits(slot, one)],
            for_checks=name in checked,
        )
        for name, spec in plan.servers.items()
        for slot in slots_of(name, spec)
        if not options.servers or {name, slot.scope.server} & set(options.servers)
    ]
    slots = [slot for slot in slots if idle or slot.work or slot.for_checks]
    if not slots:
        raise UsageError(f"nothing to run: no selected case runs on {', '.join(options.servers)}")
    if options.shard:
        index, count = options.shard
        if count > len(slots):
            raise UsageError(
                f"--shard {index}/{count} would leave a job with nothing to run: "
                f"the matrix has {len(slots)} server release{'s' * (len(slots) > 1)}"
            )
        slots = slots[index - 1 :: count]
    if idle or not plan.probes:
        return slots
    return [
        with_checks(plan, slot, in_diff=options.in_diff) for slot in _with_references(plan, slots)
    ]


def servers_to_hold(plan: Plan, options: Options) -> list[Slot]:
    """The servers to hand to other tools. Beside ordinary ones, a parrot must be asked for."""
    slots = matrix(plan, options, idle=True)
    beside = beside_others(plan.servers)
    main = [slot for slot in slots if str(slot.scope.server).partition("+")[0] not in beside]
    return slots if options.servers else main or slots


def with_checks(plan: Plan, slot: Slot, *, in_diff: bool) -> Slot:
    """The slot with the checks that the plan asks of it."""
    from servegate._checks.selection import select, with_reply_checks

    default = ["all" if model_of(slot.spec).is_exact else "basic"]
    asked = () if slot.reference_only else slot.spec.checks or plan.checks or default
    if resolved(slot.spec).is_of_families and not slot.settings:
        # No other group depends on the family. In a diff, a base judges the whole replies too.
        own = ["tools", *["generated_errors"] * in_diff]
        asked = [one for name in asked for one in (own if name == "all" else [name])]
    elif resolved(slot.spec).is_of_settings and model_of(slot.spec).sense:
        # No other group asks anything of media.
        own = ["basic", "media", "generated"]
        asked = [one for name in asked for one in (own if name == "all" else [name])]
    own_code = bool(asked) and _refers_to_own_code(plan, slot.spec)
    slot = replace(slot, asked=tuple(asked), own_code=own_code)
    subject = slot.subject
    if own_code and subject.text_api is None:
        raise UsageError(
            f"reference: {OWN_CODE} compares text, and no case sends any to '{slot.scope.server}'"
        )
    checks = select(asked, subject, slot.checked_cases, compared=slot.parity)
    return replace(slot, checks=with_reply_checks(checks, slot.cases))


def _with_references(plan: Plan, slots: list[Slot]) -> list[Slot]:
    """A reference that is not selected still starts, to give its output and nothing more."""
    by_scope = {slot.scope: slot for slot in slots}
    for slot in slots:
        if "parity" not in slot.spec.waive and (reference := reference_of(plan, slot)):
            by_scope[slot.scope] = replace(
                by_scope[slot.scope], reference=reference.scope, parity=True
            )
            reference = by_scope.get(reference.scope, reference)
            served = [case for case in slot.cases if needs(case) <= set(reference.spec.modalities)]
            by_scope[reference.scope] = replace(
                reference, parity=True, referred=reference.referred + served
            )
    return list(by_scope.values())
