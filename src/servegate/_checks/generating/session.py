"""One server's generated requests from first to last, and what a check may ask of their replies."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping

from msgspec.structs import replace

from servegate._apis.asked import read_events
from servegate._apis.rules import violations
from servegate._apis.table import endpoint_at
from servegate._checks.generating.care import cost_of, known_killers, may_hurt, sender_for
from servegate._checks.generating.change_search import ChangeSearch
from servegate._checks.generating.confirm import askable, catch_up, confirm_on_head
from servegate._checks.generating.reach import Reach
from servegate._checks.generating.scenes import further_scenes, own_scenes
from servegate._checks.generating.search import Search, add_to_corpus, read_corpus, spread
from servegate._checks.outcomes import Unjudged, Wrong
from servegate._checks.parrot import parrot_of
from servegate._checks.probe import Probe, fixture
from servegate._compare.generated import comparable
from servegate._models.model import Model
from servegate._records.errors import RunnerError, ServerError
from servegate._records.exchange import Exchange
from servegate._records.generated import Generated, Share
from servegate._servers.ready import ready_request
from servegate._system.text import shorten
from servegate._traffic.client.client import Client, Reply
from servegate._traffic.generated.generator import Generator, shuffled
from servegate._traffic.generated.normal import DIED, FORM, STATUS, Flat
from servegate._traffic.generated.schema import properties
from servegate._traffic.generated.stored import digest_of, packed, unpacked
from servegate._traffic.generated.surface import OPENAPI, Surface, routes
from servegate._traffic.generated.variation import STREAM, Variation

# A trained model gets so many requests in a run, and in all on each side of a diff.
_TRAINED = (32, 96)
_SHARE_OF_MANY = 8
Faults = Callable[[Variation], Collection[str]]


class GeneratedReplies:
    """What a server answered to its generated requests. `generated_replies` gives it."""

    def __init__(self, server: Probe) -> None:
        self._server, self._state = server, server._state
        self._how, self._harm = self._state.generation, may_hurt(server.live)
        self.exact = server.model.is_exact
        model = server.model
        self._family = parrot_of(server).style.name if model.recites else _kind_of(model)
        self._surface = Surface.of(_openapi(server), server.engine)
        scenes = {
            name: scene
            for name, scene in own_scenes(server).items()
            if not scene.alone or "seed" in properties(self._surface.schema_of(scene))
        }
        parsed = [name for name in scenes if re.search("call|reasoning", name)]
        scenes |= self._surface.derived(scenes)
        self._sender = sender_for(
            server.live,
            scenes,
            self._state.emit,
            server.client.watch,
            gone=lambda: server.ask(ready_request(server.spec)),
            restarted=self._state.restarted,
        )
        self._sender.inspect = self._inspect
        self._sender.unhurried = {Variation(name, STREAM) for name in parsed}
        # A search has time for the restarts.
        if not (self._how.seconds and server.live.can_restart):
            self._sender.fatal = known_killers(server.live)
        self.left_out = sorted(self._sender.fatal)
        # Why not all were sent.
        self.given_up: str | None = None
        self._earlier = self._how.earlier if comparable(self._how.earlier, self._blank()) else None
        # The requests that the relations are about.
        self.judged: list[Variation] = []
        # Those that only a head gets. The base is asked them later, and is their only judge.
        self.about_the_change: Collection[Variation] = ()
        # The fields of a reply that do not fit the API's types.
        self.misfits: dict[Variation, set[str]] = {}
        self._shown: dict[Variation, str] = {}
        self._kept: dict[Variation, dict[str, str]] = {}
        lines, focus = server.live.lines, self._how.focus
        self._reach = Reach(self._sender, lines, focus) if lines and focus and self.exact else None
        # Whether a request's reply may differ from the base's, for all that is known of a change.
        self._matters: Callable[[Variation], bool] = lambda one: True
        self._own, self._generator = list(scenes), Generator(self._surface, scenes, ())

    @property
    def replies(self) -> Mapping[Variation, Flat]:
        return self._sender.replies

    @property
    def deaths_under_load(self) -> list[str]:
        """What the server died of, where no single request would kill it again."""
        return self._sender.unexplained

    @property
    def failed_once(self) -> Mapping[Variation, Flat]:
        """The failures that did not come again when their request was repeated."""
        return self._sender.failed_once

    def default_of(self, variation: Variation) -> str | None:
        """`null` or `default`, if the request's one edit gives a field that."""
        return self._generator.default_of(variation)

    def without(self, variation: Variation) -> Variation:
        """The request with the fields that it sets absent."""
        bare = Variation(variation.scene)
        own = bare.document(self._sender.scenes[bare.scene])
        return bare.plus({f"-{at}": 0 for at in variation.edits if at[1:] in own})

    def counted(self, variation: Variation) -> tuple[str, Variation] | None:
        """For a counting route: the field of its count, and the request that it counts."""
        if (route := routes().get(variation.route)) and route.counts:
            return route.counts, variation.on(f"{route.like}.{variation.scene.partition('.')[2]}")
        return None

    def send_alone(self, variations: Iterable[Variation]) -> Mapping[Variation, Flat]:
        return self._sender.fetch(list(variations), 1)

    def send_together(self, variations: Iterable[Variation]) -> Mapping[Variation, Flat]:
        return self._sender.fetch(list(variations))

    def steady(
        self, faults: Faults, twin: Callable[[Variation], Variation | None] = lambda one: None
    ) -> list[tuple[Variation, list[str]]]:
        """The smallest request for each fault that holds when it and its `twin` are repeated.

        A fault that a simpler request has too is that one's alone.
        """
        while True:
            every = {one: set(found) for one in self.judged if (found := faults(one))}
            smallest: dict[tuple[str, ...], tuple[Variation, list[str]]] = {}
            for one in sorted(every, key=lambda one: one.size):
                if own := sorted(every[one].difference(*(every.get(o, ()) for o in one.simpler()))):
                    smallest.setdefault((one.trigger, *own), (one, own))
            involved = [each for one, _ in smallest.values() for each in (one, twin(one)) if each]
            if self._sender.repeated.issuperset(involved):
                return list(smallest.values())
            self._sender.repeat(involved, alone=1)

    def wrong(
        self, variation: Variation, what: str, *, symptom: str, expected: str, received: str
    ) -> Iterator[Wrong]:
        """The failure of one request, unless the engine does that by design."""
        said = f"{variation.trigger}: {symptom}"
        if not any(re.match(one, said) for one in self._server.engine.generating.by_design):
            request = shorten(variation.in_words(self._sender.scenes[variation.scene]), 400)
            exchange = self._show(variation)
            # Each family has its own parser of calls.
            code = re.sub(r"\.(?=\w*calls?_scene$)", f".{self._family}.", variation.trigger)
            found = Wrong(code, f"{what}: {request}", exchange, received=received)
            found.expected, found.symptom = expected, symptom
            yield found

    def reach(self) -> tuple[Share, Share]:
        """The routes that answered, and the top-level fields of those that were given a value."""
        sender, fields = self._sender, self._generator.fields()
        paths = {sender.scenes[name].path for name in self._generator.varied}
        named = {
            (sender.scenes[one.scene].path, pointer.partition("/")[2].partition("/")[0])
            for one in sender.replies
            for pointer, value in one.edits.items()
            if value is not None
        }
        return Share(len(paths), len(self._surface.bodies)), Share(len(named & fields), len(fields))

    def record(self) -> Generated:
        """For the results."""
        sender, (reached_routes, reached_fields) = self._sender, self.reach()
        return replace(
            self._blank(),
            scenes=sender.scenes,
            replies=packed(sender.replies),
            confirmed=sorted(one.key for one in sender.repeated),
            against=self._earlier and digest_of(self._earlier),
            shown={one.key: request for one, request in self._shown.items()},
            routes=reached_routes,
            fields=reached_fields,
        )

    def shown_ids(self) -> list[str]:
        """Of the requests whose replies differ from the other side's."""
        return [*self._shown.values()]

    def lines_by_request(self) -> dict[str, dict[str, str]]:
        return {one.key: lines for one, lines in self._kept.items() if lines}

    def _blank(self) -> Generated:
        return Generated(form=FORM, model=self._family, scenes={}, replies={})

    def _allowed(self, variation: Variation) -> bool:
        if self._harm:
            return True
        # An engine's own routes check their requests least.
        route = routes().get(variation.route)
        is_gentle = not variation.odd and (route is None or bool(route.counts))
        return is_gentle and (self.exact or self._generator.combines(variation))

    def _send_all(self) -> None:
        sender, how, earlier = self._sender, self._how, self._earlier
        few, many = self._server.engine.generating.requests if self.exact else _TRAINED
        if self._server.subject.is_of_many:
            few, many = self._share_of(few), self._share_of(many)
        many //= cost_of(self._server)
        old = unpacked(earlier) if earlier else {}
        if earlier:
            catch_up(sender, earlier, {}, harm=self._harm)
        self._send_core(few)
        corpus_name = f"{self._server.engine.name}-{self._family}"
        kept = [one for one in read_corpus(corpus_name) if self._allowed(one)] if self.exact else []
        if earlier:
            self._send(one for one in askable(earlier, old, harm=self._harm) if self._matters(one))
        if how.side != "head" or not earlier:
            sender.send(kept)
            if how.side:
                self._send_spread(many)
            if how.seconds and self.exact:
                search = Search(sender, self._generator, self._allowed, self._server.live.lines)
                search.run(how.seconds, self._server.random)
                add_to_corpus(corpus_name, search.kept)
                self._kept = search.kept
        if not how.side:
            # In a diff, the base judges these.
            self.judged += [*kept, *self._kept]
        if self._reach:
            before = {*sender.replies}
            try:
                ChangeSearch(self._server, self._reach, self._generator, self._is_wanted).run(
                    f"{corpus_name}-changes"
                )
            finally:
                self.about_the_change = sender.replies.keys() - before
        if earlier:
            shown = confirm_on_head(sender, old, shrink=bool(how.side))
            self._shown = {one: self._show(one).id for one in shown}

    def _is_wanted(self, variation: Variation) -> bool:
        return self._allowed(variation) and self._matters(variation)

    def _send(self, variations: Iterable[Variation]) -> None:
        (self._reach or self._sender).send(variations)

    def _share_of(self, count: int) -> int:
        """Most requests are about the API server, which few families and settings change."""
        subject = self._server.subject
        is_whole = not subject.model.recites or any(one.of_the_api for one in subject.switched_on)
        return count if is_whole and not subject.is_attempt else count // _SHARE_OF_MANY

    def _show(self, variation: Variation) -> Exchange:
        """Only the requests that a finding is about go into the results."""

        def write(exchange: Exchange, body: bytes) -> None:
            exchange.fixture = generated_replies.name
            self._state.record_unjudged(exchange, body)

        return self._sender.record(variation, write)[0]

    def _send_core(self, most: int) -> None:
        """Routes that the server lacks, and scenes that it refuses, are not varied."""
        sender, own = self._sender, self._own
        self._send(bare := self._generator.bare(own))
        answered = [name for name in own if sender.replies[Variation(name)][STATUS] == 200]
        self._generator = Generator(self._surface, {n: sender.scenes[n] for n in own}, answered)
        core = [one for one in self._generator.core() if one.scene in answered]
        core = list(dict.fromkeys(filter(self._allowed, core)))
        if len(core) > most:
            # A request stays with its streamed twin.
            order = {one: n for n, one in enumerate(shuffled(o.less("/stream") for o in core))}
            core = sorted(core, key=lambda one: (not one.again, order[one.less("/stream")]))[:most]
        self.judged = [*bare, *core]
        self._send(core)
        if self._reach:
            self._matters = self._reach.may_differ(by_function=self._server.subject.is_of_families)

    def _send_spread(self, total: int) -> None:
        sender = self._sender
        if self._server.model.recites:
            further = further_scenes(self._server)
            apis = {name.partition(".")[0] for name in self._generator.varied}
            further = {name: one for name, one in further.items() if name.partition(".")[0] in apis}
            sender.scenes |= further
            both_ways = Generator(self._surface, further, ()).bare(further)
            is_parsed = self._server.subject.is_of_families
            parsed = [
                one for one in both_ways if is_parsed and re.search("tools|reasoning", one.scene)
            ]
            sender.send(parsed or shuffled(both_ways)[: max(0, total - len(sender.replies)) // 5])
        spread(sender, self._generator, self._allowed, total)

    def _inspect(self, variation: Variation, reply: Reply) -> None:
        endpoint = endpoint_at(self._sender.scenes[variation.scene].path)
        # It may ask for embeddings as text, or as bytes.
        is_typed = variation.route == endpoint.name and "encoding_format" not in variation.fields
        if reply.status != 200 or not is_typed or variation in self.misfits:
            return
        if variation.streams:
            schema, events = endpoint.event_schema, read_events(reply.text)
            # An error has a form of its own.
            documents = [] if endpoint.tells_error(events) else [one for _, one in events]
        else:
            schema, documents = endpoint.reply_schema, [reply.json()]
        if schema and (documents := [one for one in documents if one not in (None, "[DONE]")]):
            found = {misfit for one in documents for misfit in violations(schema, one)}
            self.misfits[variation] = {f"{path} is {fault}" for fault, path in found}


def _openapi(server: Probe) -> object:
    """Behind a gateway it is the engine's, since that decides what a request may hold."""
    target = server.client.target
    return (Client(target.engines()[0]) if target.backends else server.client).get(OPENAPI).json()


def _kind_of(model: Model) -> str:
    return model.pools or model.sense or ""


@fixture
def generated_replies(server: Probe) -> GeneratedReplies:
    """Send the generated requests."""
    session = GeneratedReplies(server)
    try:
        session._send_all()
    except ServerError as error:
        session.given_up = str(error)
    except RunnerError as error:
        raise Unjudged(str(error)) from None
    deaths = [one for one, flat in session.replies.items() if flat[STATUS] == DIED]
    deaths = [one for one in deaths if one not in session.about_the_change]
    session.judged = [o for o in dict.fromkeys([*session.judged, *deaths]) if o in session.replies]
    server._state.generated = session
    return session
