"""Any path that no endpoint has. Its reply is kept as it came, and HTTP 200 is its success."""

from typing import Any

from servegate._apis.endpoint import Endpoint, FieldNames
from servegate._apis.reader import Fault, Reader
from servegate._records.errors import UsageError
from servegate._records.exchange import Exchange
from servegate._records.request import Dialect, Request


def _write(request: Request, model: str, dialect: Dialect) -> dict[str, Any]:
    raise UsageError("the api 'raw' has no fields to write: send a RawRequest")


class _RawReader(Reader):
    def _judge(self) -> Fault | None:
        return super()._judge() if self.status != 200 else self.failure

    def _write_details(self, exchange: Exchange) -> None:
        pass

    def _incomplete(self, exchange: Exchange) -> Fault | None:
        return None


RAW = Endpoint(
    name="raw",
    path="",
    title="raw",
    modality="raw",
    fields=FieldNames(prompt="", budgets=(), stop=None, stream=None, temperature=None),
    write=_write,
    reader=_RawReader,
)
