"""A published zip archive: found in a folder or downloaded there once, and checked."""

import hashlib
import shutil
import uuid
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from http.client import HTTPException
from pathlib import Path
from urllib.request import urlopen

import ncompress
from tqdm import tqdm

from search.errors import InputError

TIMEOUT_SECONDS = 30


@dataclass(frozen=True)
class Archive:
    """`members` maps each file that is needed to the SHA-256 of its fully unpacked bytes."""

    url: str
    members: Mapping[str, str]

    @property
    def name(self) -> str:
        return self.url.rpartition("/")[2]


def read_archive(archive: Archive, folder: Path) -> list[bytes]:
    """The unpacked members, in order. Nothing is written if the archive is already there."""
    path = folder / archive.name
    try:
        return _unpack(archive, path) if path.exists() else _download(archive, path)
    except (OSError, HTTPException, ValueError) as error:
        raise InputError(
            f"Cannot {'read' if path.exists() else 'download'} {archive.name}: {error}. "
            f"Save {archive.url} as {path.absolute()}, "
            "or pass the folder that holds it as --data-dir."
        ) from error


def _download(archive: Archive, path: Path) -> list[bytes]:
    """Only a whole, checked archive gets its name, even if two commands fetch it together."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{path.name}.{uuid.uuid4().hex}.part")
    try:
        with partial.open("wb") as file, urlopen(archive.url, timeout=TIMEOUT_SECONDS) as response:
            label = f"Downloading {archive.name}"
            with tqdm.wrapattr(file, "write", total=response.length, desc=label) as counted:
                shutil.copyfileobj(response, counted)
        contents = _unpack(archive, partial)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    return contents


def _unpack(archive: Archive, path: Path) -> list[bytes]:
    try:
        with zipfile.ZipFile(path) as zipped:
            contents = [zipped.read(member) for member in archive.members]
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError) as error:
        raise ValueError(f"it is not a whole zip of {' and '.join(archive.members)}") from error
    for index, (member, checksum) in enumerate(archive.members.items()):
        if member.endswith(".Z"):
            contents[index] = ncompress.decompress(contents[index])
        if hashlib.sha256(contents[index]).hexdigest() != checksum:
            raise ValueError(f"{member} has the wrong checksum")
    return contents
