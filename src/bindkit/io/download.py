"""Downloads that are verified, resume where they broke off, and stay inside their folder."""

import hashlib
import logging
import shutil
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pandas as pd
import requests
from urllib3.exceptions import HTTPError
from urllib3.util import Retry

from bindkit.errors import BindkitError
from bindkit.io.files import FilePath, file_name, output_folder
from bindkit.io.writers import write_frame
from bindkit.progress import track

log = logging.getLogger(__name__)

PAUSE_SECONDS = 0.12  # Before every request: ENCODE allows ten a second.
BACKOFF_SECONDS = 1.0
_TRIES, _TIMEOUT_SECONDS, _CHUNK_BYTES = 5, 60, 1 << 16


@dataclass(frozen=True)
class Remote:
    """`prefix` keeps apart files that a server gives the same name."""

    url: str
    md5: str
    size: int
    prefix: str = ""

    @property
    def name(self) -> str:
        own = unquote(urlsplit(self.url).path).replace("\\", "/").rpartition("/")[2]
        return file_name(own if own.startswith(self.prefix) else f"{self.prefix}_{own}")[-200:] or file_name(self.md5)


class Client:
    """Waits, for longer each time, when a server is busy or a connection fails."""

    def __init__(self) -> None:
        retries = Retry(_TRIES, backoff_factor=BACKOFF_SECONDS, status_forcelist=(429, 500, 502, 503, 504))
        self._session = requests.Session()
        for scheme in ("http://", "https://"):
            self._session.mount(scheme, requests.adapters.HTTPAdapter(max_retries=retries))

    def get(
        self, url: str, params: Mapping | None = None, headers: Mapping | None = None, stream: bool = False
    ) -> requests.Response:
        time.sleep(PAUSE_SECONDS)
        try:
            return self._session.get(url, params=params, headers=headers, stream=stream, timeout=_TIMEOUT_SECONDS)
        except requests.RequestException as error:
            raise BindkitError(
                f"{url} could not be reached ({type(error).__name__}); run this again to resume"
            ) from error

    def _receive(self, remote: Remote, partial: Path) -> None:
        """Add to `partial` as much as one connection yields."""
        held = partial.stat().st_size
        headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={held}-"} if held else {})
        with self.get(remote.url, headers=headers, stream=True) as response:
            if not response.ok:
                raise BindkitError(f"{remote.url} answered HTTP {response.status_code}")
            with partial.open("ab" if response.status_code == 206 else "wb") as stream:
                try:  # The checksum is of the bytes as sent.
                    for chunk in response.raw.stream(_CHUNK_BYTES, decode_content=False):
                        stream.write(chunk)
                        if stream.tell() > remote.size:
                            break
                except HTTPError as error:
                    log.info("%s broke off (%s)", remote.name, type(error).__name__)

    def download(self, remote: Remote, folder: Path) -> None:
        target, partial = folder / remote.name, folder / f".{remote.name}.partial"
        failures, furthest = 0, 0
        while not _is_whole(target, remote):
            if failures == _TRIES:
                raise BindkitError(f"{remote.url} keeps arriving cut short or with the wrong checksum; try again later")
            partial.touch()
            if partial.stat().st_size < remote.size:
                self._receive(remote, partial)
            if _is_whole(partial, remote):
                partial.replace(target)
                return
            if furthest < partial.stat().st_size < remote.size:
                furthest = partial.stat().st_size  # Progress is no failure.
                continue
            if partial.stat().st_size >= remote.size:
                partial.unlink()
            time.sleep(BACKOFF_SECONDS * 2**failures)
            failures += 1


def _is_whole(path: Path, remote: Remote) -> bool:
    if not path.is_file() or path.stat().st_size != remote.size:
        return False
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, lambda: hashlib.md5(usedforsecurity=False)).hexdigest() == remote.md5.lower()


def fetch_sheet(
    client: Client, rows: list[tuple[dict[str, object], Remote]], folder: FilePath, dry_run: bool
) -> pd.DataFrame:
    """Download each row's file, and then write the rows as `sheet.tsv` beside them."""
    remotes = {remote.name: remote for _, remote in rows}
    if "sheet.tsv" in remotes or any(remotes[remote.name].md5 != remote.md5 for _, remote in rows):
        raise BindkitError("the server gives two different files one name")
    sheet = pd.DataFrame(
        [facts | {"path": remote.name, "bytes": remote.size, "url": remote.url} for facts, remote in rows]
    )
    log.info("%d files, %s MB in all", len(remotes), f"{sum(own.size for own in remotes.values()) / 1e6:,.1f}")
    if not dry_run:
        target = output_folder(folder)
        needed = sum(own.size for name, own in remotes.items() if not (target / name).exists())
        if needed > (free := shutil.disk_usage(target).free):
            raise BindkitError(f"{needed / 1e9:,.1f} GB are needed, but {folder} has {free / 1e9:,.1f} GB free")
        for remote in track(remotes.values(), "Downloading"):
            client.download(remote, target)
        write_frame(sheet, target / "sheet.tsv")
    return sheet
