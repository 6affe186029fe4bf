"""A suite's result, with its replies graded."""

from collections.abc import Iterable

from msgspec.structs import replace

from servegate._records.exchange import Exchange
from servegate._records.run import CaseResult, Item
from servegate._traffic.workloads.suites.grade import grade
from servegate._traffic.workloads.suites.load import LoadedSuite


def with_grades(
    result: CaseResult, suite: LoadedSuite, exchanges: Iterable[Exchange]
) -> CaseResult:
    """Only replies are graded: a failed request is no wrong answer."""
    replies = {exchange.item: exchange for exchange in exchanges if exchange.ok}
    items = []
    for question in suite.questions:
        if reply := replies.get(question.id):
            answer, correct = grade(question, reply.text)
            items.append(Item(question.id, correct, answer, question.expected, reply.id))
    return with_items(result, items)


def with_items(result: CaseResult, items: list[Item]) -> CaseResult:
    return replace(
        result,
        accuracy=sum(item.correct for item in items) / len(items) if items else None,
        unparsed=sum(item.answer is None for item in items),
        items=items,
    )
