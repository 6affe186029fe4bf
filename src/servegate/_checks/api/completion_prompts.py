from collections.abc import Iterator

from servegate._apis.values import plain_texts
from servegate._checks.answers import Answer
from servegate._checks.api._samples import samples_of
from servegate._checks.api._trials import Trial, insist, send, verdicts
from servegate._checks.define import Said, check
from servegate._checks.outcomes import NotSupported, Untestable, Wrong
from servegate._checks.probe import Probe
from servegate._records.exchange import Exchange


@check(group="api", needs={"text"})
def completion_prompts(server: Probe) -> Iterator[Said]:
    """A list of prompts is answered in its order, and `echo` puts the prompt before the answer."""
    samples = samples_of(server, "completion")
    if not (samples.comparable and samples.cut.unary.ok):
        raise NotSupported("there is no steady completion to compare with")
    answer = Answer(samples.cut.request, samples.cut.unary, samples.answer.exact)
    prompt = "".join(plain_texts(answer.request, "completions"))
    # The parrot's other prompt starts its script some tokens in.
    other = prompt + " a b c d e f g h" if answer.exact else "1, 2, 3, 4,"

    def in_order(reply: Exchange) -> None:
        texts = [choice.text.strip() for choice in reply.all_choices]
        if texts == [answer.text.strip()] * 2 and not answer.exact:
            raise Untestable("the model continues both prompts alike", reply)
        if len(texts) != 2 or texts[1] != answer.text.strip() or texts[0] == texts[1]:
            message = "the second of two prompts does not get its own answer"
            expected = f"another text, then {answer.text!r}"
            raise Wrong("order", message, reply, expected=expected, received=repr(texts))

    def echoed(reply: Exchange) -> None:
        if reply.text.strip() == answer.text.strip():
            raise Wrong("ignored", "the prompt is not echoed", reply)

    def after_the_prompt(reply: Exchange) -> None:
        # The prompt is decoded from its tokens, so it may begin with a special one.
        if not reply.text.rstrip().endswith((prompt[-20:] + answer.text).strip()):
            insist(
                reply, "text", "this is not the prompt and its answer", text=prompt + answer.text
            )

    listed = Trial("list", answer.asking(prompt=[other, prompt]), None, in_order, answer)
    echo = Trial("echo", answer.asking(echo=True), echoed, after_the_prompt, answer)
    return verdicts(server, send(server, [*listed.both_ways(), *echo.both_ways()]))
