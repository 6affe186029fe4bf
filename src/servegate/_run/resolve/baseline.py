"""The baseline that a run is judged against."""

from typing import TYPE_CHECKING

from servegate._records.errors import UsageError
from servegate._run.resolve.options import Options

if TYPE_CHECKING:
    from servegate._compare.schema import Baseline


def read_baseline(options: Options) -> "Baseline | None":
    """The baseline that the options name. It may not be the results that the run replaces."""
    if options.baseline is None:
        return None
    from servegate._compare.baseline import load_baseline

    out = options.out.resolve()
    if options.baseline.resolve() in (out, out / "run.json"):
        raise UsageError(
            f"--out {options.out} would overwrite the baseline, and the next run would be judged "
            f"against this one. Choose another --out, or keep the baseline in a file: "
            f"servegate baseline accept {options.out} -o baseline.json"
        )
    return load_baseline(options.baseline)
