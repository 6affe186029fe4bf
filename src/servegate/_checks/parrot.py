"""A check gets the parrot once it has said a first script. Who is to blame if it does not?"""

from servegate._checks.outcomes import (
    Blocked,
    Fatal,
    NotSupported,
    Outcome,
    Unjudged,
    Wrong,
    quote,
    refused,
    unanswered,
)
from servegate._checks.parrot_driver import ParrotDriver
from servegate._checks.parrot_prompts import (
    CannotScript,
    ParrotPrompts,
    read_ruler,
    ruler,
    words_in,
)
from servegate._checks.probe import Probe, fixture
from servegate._models.parrot.script import LAG
from servegate._models.turns import Turn

_TRIAL = "One fox, 27 birds and a quick dog went over the old bridge."


def parrot_of(server: Probe) -> ParrotDriver:
    """The driver of this server's parrot, for a check that declares `needs={"parrot"}`."""
    try:
        return tried_parrot(server)
    except Outcome as problem:
        # The check `parrot` runs wherever another does, and reports this unless it is waived.
        if "parrot" in server.spec.waive or isinstance(problem, Fatal):
            raise
        raise Blocked("not judged, since the check `parrot` did not pass") from None


def tried_parrot(server: Probe) -> ParrotDriver:
    """`parrot_of`, but it raises the verdict on a server that does not say its first script."""
    return ParrotDriver(measured_prompts(server), server.request, server.token_ids, True)


@fixture
def require_raw_completions(server: Probe) -> None:
    """`n/a` behind a gateway that refuses the parrot's completions, or turns them into chats."""
    parrot_of(server)
    if read_ruler(reply := server.send(ruler("completion"))) != 0:
        raise NotSupported("a completion's prompt does not reach the parrot as it is", reply)


@fixture
def measured_prompts(server: Probe) -> ParrotPrompts:
    """Measure the server, and show that it is a working parrot."""
    prompts = ParrotPrompts(server.spec, server.client, server.send_together)
    try:
        prompts.measure()
    except CannotScript as problem:
        raise _blame(server, prompts, problem) from None
    if _all_ours(server):
        _compare_with_our_own(server, prompts)
    said = ParrotDriver(prompts, server.request).say(Turn(_TRIAL), "chat")
    if words_in(reply := server.ask(said.request, "a script")) != _TRIAL.split():
        if _may_be_misread(server, prompts):
            raise Unjudged(
                "the engine does not give back a plain answer in this chat template, though the "
                f"parrot is right in a completion: it gave {quote(reply)}. It may have no parser "
                "for this template",
                reply,
            )
        message = "the parrot did not say its script, so tokens or positions go wrong"
        raise Wrong("script", message, reply, expected=f'"{_TRIAL}"')
    return prompts


def _may_be_misread(server: Probe, prompts: ParrotPrompts) -> bool:
    """Whether a plain answer needs a parser, and no family says that the engine has that."""
    family = prompts.style.family
    if not prompts.style.wraps_text or (family and server.engine.name in family.parsers):
        return False
    return read_ruler(server.send(ruler("completion"))) == 0


def _all_ours(server: Probe) -> bool:
    """Whether we built and launched it, and its tokenizer and template are the default ones."""
    spec, flags = server.spec, server.live.config.of("user", "setting").names
    meddling = any(word in flag for flag in flags for word in ("template", "tokenizer", "jinja"))
    is_changed = spec.model or spec.chat_template or server.model.family_name or meddling
    return spec.builds_parrot and not is_changed


def _blame(server: Probe, prompts: ParrotPrompts, problem: CannotScript) -> Outcome:
    """The engine is at fault only where neither the model nor the template can be."""
    reply = problem.reply
    assert reply is not None
    if _all_ours(server) and "\ufffd" in (reply.error or ""):
        # It has copied half a character, from a place where it should not look.
        _insist_on_position(server)
    if not reply.ok and (_all_ours(server) or not refused(reply)):
        return unanswered("a plain chat request", reply)
    broken = Wrong(problem.reason, f"the engine runs the parrot wrongly: {problem.detail}", reply)
    if _all_ours(server):
        return broken
    if reply.ok and not (prompts.has_spares or server.model.built_as):
        return Unjudged(
            f"the server is declared a parrot, and is not one: {problem.detail}. Serve the "
            "files that `servegate parrot DIR` writes, or leave `parrot` out",
            reply,
        )
    if prompts.has_spares:
        # A completion has no template to blame.
        plain = server.send(ruler("completion"))
        if plain.ok and read_ruler(plain) is None:
            return broken
    return Unjudged(
        f"{problem}. Its chat template must keep the last user message as it "
        f"is, and add fewer than {LAG} tokens after it",
        reply,
    )


def _compare_with_our_own(server: Probe, prompts: ParrotPrompts) -> None:
    """Measuring would absorb a fault that shifts everything alike, so compare with what we know."""
    if not prompts.own_tokenizer:
        message = "the engine splits a text into other tokens than the parrot's tokenizer does"
        raise Wrong("tokenizer", message)
    _insist_on_position(server)
    frames = prompts.own_frames()
    if prompts.frame is not None and (prompts.frame, prompts.tail) not in frames:
        words = "{} tokens around the message, {} of them after it"
        raise Wrong(
            "template",
            "the engine does not build the prompt that the chat template describes",
            expected=" or ".join(words.format(*frame) for frame in sorted(frames)),
            received=words.format(prompts.frame, prompts.tail),
        )


def _insist_on_position(server: Probe) -> None:
    plain = server.send(ruler("completion"))
    if plain.ok and server.engine.raw_completions and (place := read_ruler(plain)) != 0:
        message = f"a completion does not repeat its prompt from {LAG} tokens back"
        raise Wrong(
            "position", message if place is None else f"{message}, but {LAG - place}", plain
        )
