"""Long conversations, each one growing completion, as inference-perf's `conversation_replay` has.

The requests of a stage go round the sessions, a turn for each. A session that has had all its turns
begins again, with the same words. A turn's prompt needs the earlier answers, so `request` gives
only the new text, and `continued` puts the rest before it when the turn is sent.
"""

from collections import deque

from msgspec import Struct
from msgspec.structs import replace

from servegate._plan.cases import Sessions
from servegate._records.exchange import Exchange
from servegate._records.request import Message, Request
from servegate._traffic.workloads.build import CaseWorkload
from servegate._traffic.workloads.draws import draw

# Left free in the context, for what a tokenizer counts differently.
SPARE_TOKENS = 200
_CHARACTERS_PER_TOKEN = 4


class _Piece(Struct, frozen=True):
    text: str
    tokens: int


class _Session(Struct):
    """A conversation so far: its system prompt, and each turn's question and answer."""

    stage: int
    system: _Piece
    turns: deque[_Piece]
    asked: _Piece | None = None


class SessionWorkload(Struct, frozen=True):
    """`plain` has the case, its words and its keys."""

    plain: CaseWorkload
    spec: Sessions
    # Those of this process.
    open: dict[int, _Session] = {}

    def request(self, index: int) -> Request:
        case, turn = self.plain.case, self._turn_name(index)
        return Request(
            messages=(Message("user", (self._question(index).text,)),),
            max_tokens=draw(case.output_tokens, self.plain.keys(turn)[0] + "/output"),
            api="completion",
            stream=case.stream,
            ignore_eos=case.ignore_eos,
            extra_body=self.plain.extra_body(index),
            allow_empty=self.plain.allow_empty,
        )

    def conversation(self, index: int) -> int:
        return self._place(index)[1]

    def due(self, index: int) -> float | None:
        return self.plain.due(index)

    def continued(self, index: int, request: Request) -> Request:
        stage, number, turn, _ = self._place(index)
        session = self.open.get(number)
        if session is None or session.stage != stage:
            session = self.open[number] = _Session(stage, self._system(stage, number), deque())
        if turn == 0:
            session.turns.clear()
        room = self.spec.context - (request.max_tokens or 0) - SPARE_TOKENS
        session.asked = question = self._question(index)
        if question.tokens > room:
            session.asked = question = _cut(question, room)
        # The oldest turns go first, and then the end of the system prompt.
        excess = sum(one.tokens for one in (session.system, *session.turns, question)) - room
        while excess > 0 and session.turns:
            excess -= session.turns.popleft().tokens
        if excess > 0:
            session.system = _cut(session.system, session.system.tokens - excess)
        prompt = "".join(one.text for one in (session.system, *session.turns, question))
        return replace(request, messages=(Message("user", (prompt,)),))

    def answered(self, index: int, reply: Exchange) -> float:
        session = self.open[self.conversation(index)]
        if not (reply.ok and session.asked):
            return 0.0
        tokens = reply.output_tokens or -(-len(reply.text) // _CHARACTERS_PER_TOKEN)
        session.turns.append(_Piece(session.asked.text + reply.text, session.asked.tokens + tokens))
        if self._place(index)[3]:
            return 0.0
        return draw(self.spec.pause_s, self.plain.keys(self._turn_name(index))[0] + "/pause")

    def _place(self, index: int) -> tuple[int, int, int, bool]:
        """The stage, the session, the turn, and whether it is that session's last in the stage."""
        stage, position = self.plain.position(index)
        lap, number = divmod(position, self.spec.count)
        turns = draw(self.spec.turns, self.plain.keys(f"session {number}")[0] + "/turns")
        last = position + self.spec.count >= self.plain.case.load[stage].requests
        return stage, number, lap % turns, last

    def _turn_name(self, index: int) -> str:
        return "session {1} turn {2}".format(*self._place(index))

    def _question(self, index: int) -> _Piece:
        shape, content = self.plain.keys(self._turn_name(index))
        tokens = draw(self.plain.case.input_tokens, shape + "/input")
        return _Piece(self.plain.vocabulary.text(tokens, content, opening=False), tokens)

    def _system(self, stage: int, number: int) -> _Piece:
        """The shared part is new in each stage, so that each begins with a cold cache."""
        words, shared = self.plain.vocabulary, self.spec.shared_tokens
        shape, content = self.plain.keys(f"session {number}")
        own = min(draw(self.spec.own_tokens, shape + "/own"), self.spec.context)
        text = words.text(shared, self.plain.keys(f"stage {stage}")[1], ending=False)
        text += words.text(own, content, opening=not shared, ending=False)
        return _Piece(text, shared + own)


def _cut(piece: _Piece, tokens: int) -> _Piece:
    """Each generated word is a token."""
    words = piece.text.split(" ")
    return _Piece(" ".join(words[: tokens + (not words[0])]), tokens)
