"""Finding the maker's CPU build of a release, which is a file on GitHub and not on the index."""

import contextlib
import platform
import urllib.request
from http.client import HTTPException
from urllib.error import HTTPError

import msgspec

from servegate._engines.launch import CpuWheels
from servegate._records.errors import RunnerError
from servegate._servers.install.platforms import wheel_misfit
from servegate._system.cache import cached
from servegate._system.files import cache_dir

_SECONDS = 10
# GitHub lets an address make 60 requests an hour to its API, and hosted runners share theirs.
_RATE_LIMITED = (403, 429)


class _Asset(msgspec.Struct):
    name: str
    browser_download_url: str


class _Release(msgspec.Struct):
    assets: list[_Asset]


def cpu_wheel(wheels: CpuWheels, name: str, release: str) -> str:
    """The URL of the one that fits this machine. Raises RunnerError with why there is none."""
    libc = "".join(platform.libc_ver())
    folder = cache_dir() / "environments" / f"wheel-{name}-{release}-{platform.machine()}-{libc}"

    def look_up(_: object) -> None:
        (folder / "url").write_text(_fitting(wheels, f"{name} {release}", release))

    with cached(folder, look_up):
        return (folder / "url").read_text()


def _fitting(wheels: CpuWheels, build: str, release: str) -> str:
    try:
        urls = _listed(wheels, release)
    except (OSError, HTTPException, msgspec.DecodeError) as error:
        raise RunnerError(f"the CPU wheel of {build} is out of reach ({error})") from None
    if fitting := [url for url in urls if not wheel_misfit(url)]:
        return fitting[0]
    nearest = [url for url in urls if platform.machine() in url] or urls
    raise RunnerError(str(wheel_misfit(nearest[0])) if urls else f"{build} has no CPU wheel")


def _listed(wheels: CpuWheels, release: str) -> list[str]:
    try:
        with urllib.request.urlopen(
            wheels.listing.format(release=release), timeout=_SECONDS
        ) as page:
            assets = msgspec.json.decode(page.read(), type=_Release).assets
    except HTTPError as error:
        if error.code not in _RATE_LIMITED:
            raise
        guesses = (url.format(release=release, arch=platform.machine()) for url in wheels.guesses)
        return list(filter(_exists, guesses))
    return [one.browser_download_url for one in assets if "+cpu-" in one.name]


def _exists(url: str) -> bool:
    head = urllib.request.Request(url, method="HEAD")
    with contextlib.suppress(HTTPError), urllib.request.urlopen(head, timeout=_SECONDS):
        return True
    return False
